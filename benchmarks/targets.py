"""The targets, each a figure computed from medians and a bound on it."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import cases
from benchmarks.results import Results
from benchmarks.runtimes import HORTUS, PEERS

RATE = "decisions/s"
CPU = "CPU us/call"
WORKFLOW_PEERS = [name for name in PEERS if name not in ("aiohttp", "pydantic-ai", "faststream")]

Figure = Callable[[Results], float]


class Target(NamedTuple):
    text: str
    figure: Figure
    at_least: float = 0
    at_most: float = float("inf")

    def is_met(self, figure: float) -> bool:
        return self.at_least <= figure <= self.at_most


def ours(case: cases.Case, unit: str = RATE) -> Figure:
    return lambda results: results.median(HORTUS, case, unit)


def ratio(above: Figure, below: Figure) -> Figure:
    return lambda results: above(results) / below(results)


def best_rate(peers: list[str]) -> Figure:
    return lambda results: max(results.median(peer, cases.THROUGHPUT, RATE) for peer in peers)


def best_latency(results: Results) -> float:
    return min(results.median(peer, cases.LATENCY, "ms/decision") for peer in [*WORKFLOW_PEERS, "faststream"])


def best_http_time(peers: list[str], case: cases.Case = cases.HTTP, unit: str = "s") -> Figure:
    return lambda results: min(results.median(peer, case, unit) for peer in peers)


def time_per_decision(case: cases.Case) -> Figure:
    return ratio(ours(case, "s"), lambda _: case.decisions)


def chat_growth(long: cases.Case, short: cases.Case) -> Figure:
    return ratio(ours(long, "bytes/step"), ours(short, "bytes/step"))


def slowdown(case: cases.Case, *, against: cases.Case) -> Figure:
    return ratio(ours(against), ours(case))


def worst_memory_growth(results: Results) -> float:
    units = ("MB, agent", "MB, model", "MB, executor")
    return max(ours(cases.LONG_LIFE, unit)(results) / ours(cases.SHORT_LIFE, unit)(results) for unit in units)


TARGETS = [
    Target(
        "1,000 agents over HTTP: time over the bare loop's",
        ratio(ours(cases.HTTP, "s"), best_http_time(["aiohttp"])),
        at_most=1.75,
    ),
    Target(
        "1,000 agents over HTTP: the best time of DBOS, LangGraph and Temporal over ours",
        ratio(best_http_time(WORKFLOW_PEERS), ours(cases.HTTP, "s")),
        at_least=4,
    ),
    Target(
        "10,000 agents over HTTP: time per decision over that of 1,000",
        ratio(time_per_decision(cases.WIDE_HTTP), time_per_decision(cases.HTTP)),
        at_most=1.2,
    ),
    Target(
        "Cold start: time with openai:// over that with fake://",
        ratio(ours(cases.COLD_HTTP, "s"), ours(cases.COLD_FAKE, "s")),
        at_most=1.3,
    ),
    Target(
        "100 agents: rate over the best of DBOS, LangGraph and Temporal",
        ratio(ours(cases.THROUGHPUT), best_rate(WORKFLOW_PEERS)),
        at_least=15,
    ),
    Target(
        "100 agents: rate over FastStream's",
        ratio(ours(cases.THROUGHPUT), best_rate(["faststream"])),
        at_least=5,
    ),
    Target(
        "1 agent: time per decision over the fastest peer's",
        ratio(ours(cases.LATENCY, "ms/decision"), best_latency),
        at_most=1.5,
    ),
    Target(
        "1,000 agents, slow model: time over the model's alone",
        ratio(ours(cases.FANOUT, "s"), lambda _: cases.FANOUT.ticks * cases.FANOUT.latency_s),
        at_most=1.6,
    ),
    Target(
        "Replay: rate over that of bare XRANGE and decoding",
        ratio(ours(cases.MORE_TICKS, "decisions/s, replayed"), ours(cases.MORE_TICKS, "decisions/s, read")),
        at_least=1 / 3,
    ),
    Target("Server memory: bytes a decision", ours(cases.MORE_TICKS, "bytes/decision"), at_most=1000),
    Target(
        "Ten times the ticks: growth in time per decision",
        slowdown(cases.MORE_TICKS, against=cases.THROUGHPUT),
        at_most=1.3,
    ),
    Target(
        "Ten times the agents: growth in time per decision",
        slowdown(cases.MORE_AGENTS, against=cases.THROUGHPUT),
        at_most=1.3,
    ),
    Target("Ten times the ticks: growth in any worker's peak memory", worst_memory_growth, at_most=1.1),
    Target(
        "Ten times the ticks: growth in the time to resume",
        ratio(ours(cases.LATE_KILL, "s"), ours(cases.EARLY_KILL, "s")),
        at_most=1.3,
    ),
    Target("Garden: time over the loop's", slowdown(cases.GARDEN, against=cases.THROUGHPUT), at_most=1.5),
    Target("Market: time over the garden's", slowdown(cases.MARKET, against=cases.GARDEN), at_most=1),
    Target(
        "Market, 10,000 agents: time per decision over that of 100",
        slowdown(cases.LARGE_MARKET, against=cases.MARKET),
        at_most=1.5,
    ),
    Target(
        "100 pydantic-ai agents: time over that with no durability",
        ratio(ours(cases.AGENTS, "s"), best_http_time(["pydantic-ai"], cases.AGENTS)),
        at_most=1.15,
    ),
    Target(
        "100 pydantic-ai agents: time over the best of DBOS",
        ratio(ours(cases.AGENTS, "s"), best_http_time(["dbos-sqlite", "dbos-postgres"], cases.AGENTS)),
        at_most=1,
    ),
    Target(
        "turn.ask: CPU of all processes over a bare HTTP call's",
        ratio(ours(cases.ASK_CPU, CPU), best_http_time(["aiohttp"], cases.ASK_CPU, CPU)),
        at_most=2.5,
    ),
    Target(
        "Ten times the chat, through turn.ask: growth in bytes a step",
        chat_growth(cases.LONG_CHAT, cases.SHORT_CHAT),
        at_most=1.3,
    ),
    Target(
        "Ten times the chat, through the OpenAI SDK: growth in bytes a step",
        chat_growth(cases.LONG_SDK_CHAT, cases.SHORT_SDK_CHAT),
        at_most=1.3,
    ),
]
