"""One model worker with 200 calls in flight against a scripted server, beside bare LiteLLM on the same server.

Both send the same request. The server keeps the clock: it starts once 200 calls wait at once, which leaves out
the import of LiteLLM, and stops at the last reply. The exit code is 1 if a trial failed, and not for a miss.
"""

import argparse
import asyncio
import json
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import report, servers
from benchmarks.errors import BenchmarkError
from benchmarks.sandbox import add_cache_option, open_sandbox
from tests.support.scripted_model import DIALECTS, Request, ScriptedModel, decision

IN_FLIGHT = 200
AGENTS = 1000  # More than are in flight, so that the end of a tick is a small part of it.
TARGET = 0.8


class Stopwatch:
    """The server's script."""

    def __init__(self, latency_s: float) -> None:
        self.began = self.ended = 0.0
        self._latency_s = latency_s
        self._arrivals = 0
        self._all_in_flight = threading.Condition()

    def __call__(self, request: Request) -> str:
        with self._all_in_flight:
            self._arrivals += 1
            if self._arrivals == IN_FLIGHT:
                self.began = time.monotonic()
                self._all_in_flight.notify_all()
            self._all_in_flight.wait_for(lambda: self.began)
        time.sleep(self._latency_s)
        self.ended = time.monotonic()
        return decision("move", dx=1, dy=0)


def trial(options: argparse.Namespace, like: Request | None) -> tuple[float, Request]:
    """Calls a second and the last request: of Hortus or, given a request to copy, of bare LiteLLM."""
    calls, watch = AGENTS * options.ticks, Stopwatch(options.latency)
    with closing(ScriptedModel(options.dialect)) as server, open_sandbox(options.cache) as sandbox:
        server.script(watch)
        sandbox.environment |= {"OPENAI_API_KEY": "benchmark", "OLLAMA_API_KEY": "benchmark"}
        if like:
            sandbox.environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
            job = json.dumps([calls, same_call(server, like)])
            sandbox.call(sys.executable, "-c", f"from benchmarks.models import bare; bare({job!r})")
        else:
            sizes = (
                f"env.num_agents={AGENTS}",
                f"env.max_ticks={options.ticks}",
                f"limits.concurrency={IN_FLIGHT}",
            )
            sandbox.environment["HORTUS_REDIS_URL"] = servers.redis(sandbox)
            sandbox.call(
                sys.executable, "-m", "hortus", "play", "navigation", *sizes, f"policy_uri={server.uri()}"
            )
        if (len(server.requests), server.most_in_flight) != (calls, IN_FLIGHT):
            raise sandbox.failure(f"It made {len(server.requests)} calls, {server.most_in_flight} at once")
        return (calls - IN_FLIGHT) / (watch.ended - watch.began - options.latency), server.requests[-1]


def same_call(server: ScriptedModel, like: Request) -> dict:
    is_ollama = server.dialect == "ollama"
    return {
        "model": "ollama_chat/scripted" if is_ollama else "openai/scripted",
        "api_base": server.url if is_ollama else f"{server.url}/v1",
        "messages": [{"role": each["role"], "content": each["content"]} for each in like.chat],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "Decision", "schema": like.schema},
        },
        "seed": like.seed,
        "max_retries": 0,
    }


def bare(job: str) -> None:
    """The other side of the comparison, in a process of its own."""
    import litellm

    calls, arguments = json.loads(job)
    if arguments["model"].startswith(
        "ollama_chat/"
    ):  # Or else it asks the server about the model, and blocks.
        free = {"input_cost_per_token": 0, "output_cost_per_token": 0}
        litellm.register_model(
            {arguments["model"]: {"litellm_provider": "ollama_chat", "mode": "chat", **free}}
        )
    left = iter(range(calls))

    async def caller() -> None:
        for _ in left:
            await litellm.acompletion(**arguments)

    async def callers() -> None:
        await asyncio.gather(*(caller() for _ in range(IN_FLIGHT)))

    asyncio.run(callers())


def main() -> None:
    options, ours, theirs = parse_options(), [], []
    for count in range(1, options.trials + 1):
        rate, request = trial(options, like=None)
        ours.append(rate)
        theirs.append(trial(options, like=request)[0])
        print(f"[{count}/{options.trials}] {ours[-1]:.1f} and {theirs[-1]:.1f} calls/s", file=sys.stderr)
    share = median(ours) / median(theirs)
    print(report.setting([]))
    print(f"{options.dialect} dialect, {options.latency:g} s a reply, {IN_FLIGHT} calls in flight")
    print(
        f"Hortus: {report.number(median(ours))} calls/s. Bare LiteLLM: {report.number(median(theirs))} calls/s."
    )
    print(f"That is {share:.0%}. The target of {TARGET:.0%} is {'met' if share >= TARGET else 'missed'}.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--dialect", choices=DIALECTS, default="openai", help="of the server")
    parser.add_argument("--trials", type=int, choices=range(1, 10), default=3, help="of each side")
    parser.add_argument("--ticks", type=int, choices=range(1, 10), default=3, help=f"of {AGENTS} calls each")
    parser.add_argument(
        "--latency", type=float, default=0.5, help="seconds that the server takes for a reply"
    )
    add_cache_option(parser)
    return parser.parse_args()


if __name__ == "__main__":
    try:
        main()
    except BenchmarkError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
