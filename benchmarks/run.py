"""Run Hortus beside other durable runtimes on one decision loop, and judge it against its targets.

Each trial has fresh processes and an empty store. Use an idle machine, and trust ratios over figures.
The exit code is 1 if a trial failed. A missed target does not change it.
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import report, runtimes
from benchmarks.cases import ONE_TRIAL, SCENARIOS, Case
from benchmarks.errors import BenchmarkError
from benchmarks.results import Results
from benchmarks.sandbox import add_cache_option, allow_open_files


def main() -> int:
    options = parse_options()
    if not find_spec("msgspec"):
        raise BenchmarkError("Hortus is not installed. Run: scripts/setup-and-run python benchmarks/run.py")
    trials = plan(options.scenarios, options.only, options.trials)
    chosen = list(dict.fromkeys(runtime for runtime, _ in trials))
    setting = report.setting(chosen)
    for runtime in chosen:
        runtimes.prepare(runtime, options.cache)

    allow_open_files()
    results, failed = Results(), False
    for count, (runtime, case) in enumerate(trials, start=1):
        try:
            figures = runtimes.trial(runtime, case, options.cache)
            results.add(runtime, case, figures)
            outcome = "; ".join(f"{report.number(figure)} {unit}" for unit, figure in figures.items())
        except BenchmarkError as error:  # The other trials are still worth their minutes.
            outcome, failed = f"FAILED: {error}", True
        print(f"[{count}/{len(trials)}] {runtime}, {case}: {outcome}", file=sys.stderr)

    print(setting, report.figures(results), report.verdicts(results), sep="\n\n")
    return int(failed)


def plan(scenarios: list[str], only: list[str], trials: int) -> list[tuple[str, Case]]:
    """Round by round, so that a change in the machine's load falls on all runtimes alike."""
    cases = dict.fromkeys(case for scenario in scenarios for case in SCENARIOS[scenario])
    planned = [
        (runtime, case)
        for trial in range(trials)
        for case in cases
        if trial == 0 or case not in ONE_TRIAL
        for runtime in only
        if runtime == runtimes.HORTUS or case in runtimes.PEERS[runtime].cases
    ]
    if not planned:
        raise BenchmarkError(
            "Nothing to run. Peers run only http, throughput, latency, agents and ask-cpu, "
            "none runs all of those, and --trials starts at 1. Try it without --only."
        )
    return planned


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, names in (("--scenarios", [*SCENARIOS]), ("--only", [runtimes.HORTUS, *runtimes.PEERS])):
        parser.add_argument(
            flag, nargs="+", choices=names, default=names, metavar="NAME", help="any of %(choices)s"
        )
    parser.add_argument("--trials", type=int, default=3, help="of each case (default: %(default)s)")
    add_cache_option(parser)
    return parser.parse_args()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
