"""A sim of many short episodes beside one large run of as many decisions. Use an idle machine.

Both are timed as whole commands on an empty store, the start of their workers included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from statistics import median

LEAST_RATIO = 0.6


def rate(*words: str) -> float:
    """Decisions a second."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        command = [sys.executable, "-m", "hortus", *words, "--json", "--data-dir", folder, "--redis-url", ""]
        began = time.perf_counter()
        decisions = json.loads(subprocess.check_output(command))["decisions"]
        return decisions / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100, help="(%(default)s)")
    parser.add_argument("--agents", type=int, default=4, help="in each episode (%(default)s)")
    parser.add_argument(
        "--ticks", type=int, default=20, help="of each episode and of the large run (%(default)s)"
    )
    parser.add_argument("--trials", type=int, default=3, help="(%(default)s)")
    options = parser.parse_args()
    ticks, agents, episodes = f"env.max_ticks={options.ticks}", options.agents, options.episodes
    sim = ("sim", "navigation", "builder=env", f"episodes={episodes}", f"env.num_agents={agents}", ticks)
    play = ("play", "navigation", f"env.num_agents={agents * episodes}", ticks)
    trials = [(rate(*sim), rate(*play)) for _ in range(options.trials)]
    many, one = map(median, zip(*trials, strict=True))
    print(f"{episodes:,} episodes of {agents:,} agents: {many:,.0f} decisions a second")
    print(f"one run of {agents * episodes:,} agents: {one:,.0f} decisions a second")
    print(
        f"ratio {many / one:.2f}, at least {LEAST_RATIO}: {'met' if many / one >= LEAST_RATIO else 'MISSED'}"
    )


if __name__ == "__main__":
    main()
