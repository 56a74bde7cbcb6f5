"""The JSON endpoints that the inspector's pages call, one function each. They are internal, and may change."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from bus.connection.store import Store
from bus.storage.headers import Header
from contracts.errors import HortusError, InvalidInput
from contracts.holds import Hold
from hortus.analysis.diff import first_difference
from hortus.analysis.trace import no_such_request, trace
from hortus.inspector import events
from hortus.inspector.run_cache import RunCache
from hortus.inspector.timeline import Timeline
from hortus.inspector.world_thread import WorldUnavailable
from hortus.runs import artifacts
from hortus.runs.consent import trusted_driver
from hortus.runs.handle import Handle
from hortus.runs.holds import Answer, unknown_hold
from hortus.runs.kinds import kind_named
from hortus.runs.summary import Summary, activity, newest_runs, open_holds_of_each, summarize_each

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0)]

_MOST_AGENTS_SUGGESTED = 1_000
_NO_CONSENT = (
    "This run came from an archive, and nobody here has agreed to run its code. "
    "If you trust it, say so with `hortus resume RUN --accept-code`."
)


class Nothing(Struct): ...


class OfRun(Struct):
    run: str


class AtTick(OfRun):
    tick: Count = 0


class Search(AtTick):
    after: Count | None = None
    agent: str = ""
    kind: str = ""


class OfRequest(Struct):
    id: str


class OfTwo(Struct):
    a: str
    b: str


class HoldAnswer(Struct, forbid_unknown_fields=True):
    """A person's answer to a hold. `result` is JSON as text, since a browser would round a long number."""

    id: str
    answer: Answer
    result: str = ""


def overview(cache: RunCache, query: Nothing) -> object:
    if (server := cache.server()) is None:
        return {"runs": [], "workers": [], "queues": []}
    store = server.store
    listed_runs = newest_runs(store)
    by_name = {run.name: run for run in listed_runs if run.digest}
    episodes = {
        name: [other for other in by_name.values() if artifacts.is_episode(other, of=run)]
        for name, run in by_name.items()
        if kind_named(run.kind).has_episodes
    }
    all_episodes = {episode.name for episode in chain.from_iterable(episodes.values())}

    def listed(each: Summary) -> dict[str, Any]:
        return asdict(each) | {
            "cost_usd": each.cost_usd + sum(episode.cost_usd for episode in episodes.get(each.run, ())),
            "waiting": len(each.waiting),
            "max_ticks": _max_ticks(cache, store, by_name.get(each.run)),
            "is_episode": each.run in all_episodes,
        }

    now, newest_first = activity(store), reversed(summarize_each(store, listed_runs))
    return {"runs": list(map(listed, newest_first)), "workers": now.workers, "queues": now.queues}


def _max_ticks(cache: RunCache, store: Store, run: Header | None) -> int | None:
    with suppress(HortusError):  # A damaged run is still listed, and its own page says what is wrong.
        return cache.max_ticks(store, run) if run else None
    return None


def summary(cache: RunCache, query: OfRun) -> object:
    run = cache.named(query.run)
    spec = cache.timeline(run.store, run.header()).spec
    return asdict(run.summary()) | {
        "world": spec.world and spec.world.name,
        "mode": spec.mode,
        "seed": str(spec.seed),
        "max_ticks": spec.max_ticks,
        "agent_count": len(spec.agents),
        "agents": list(islice(spec.agents, _MOST_AGENTS_SUGGESTED)),
        "store_options": cache.store_options,
    }


def frame(cache: RunCache, query: AtTick) -> object:
    run = _run_at_tick(cache, query)
    return _of_world(cache, run, lambda timeline, header: timeline.frame(header, query.tick))


def metrics(cache: RunCache, query: OfRun) -> object:
    return _of_world(cache, cache.named(query.run), Timeline.samples)


def _of_world(cache: RunCache, run: Handle, job: Callable[[Timeline, Header], T]) -> T | dict[str, str]:
    header = run.header()
    timeline = cache.timeline(run.store, header)
    try:
        return cache.world_thread.do(lambda: job(timeline, header), timeout_s=header.limits.world_timeout_s)
    except WorldUnavailable as error:
        return {"note": _NO_CONSENT if timeline.spec.needs_consent else str(error)}


def event_page(cache: RunCache, query: Search) -> object:
    run = _run_at_tick(cache, query)
    return events.page(
        run.store, run.header(), tick=query.tick, after=query.after, agent=query.agent, kind=query.kind
    )


def _run_at_tick(cache: RunCache, query: AtTick) -> Handle:
    run = cache.named(query.run)
    if query.tick > (ticks := run.header().ticks):
        raise InvalidInput("unknown_tick", f"{run.name} has played {ticks} ticks. Choose 0 to that.")
    return run


def decision(cache: RunCache, query: OfRequest) -> object:
    run = cache.owning(query.id, no_such_request(query.id))
    facts = {"is_driven": bool(run.header().driver), "store_options": cache.store_options}
    return asdict(trace(run.store, run.header(), query.id)) | facts


def difference(cache: RunCache, query: OfTwo) -> object:
    return {"difference": first_difference(cache.named(query.a), cache.named(query.b))}


def report(cache: RunCache, query: OfRun) -> object:
    """Returns the report of a run that has a driver: a sim, a training or a solve."""
    run = cache.named(query.run)
    if not run.header().driver:
        raise InvalidInput("not_driven", f"{run.name} is a run of agents, and has no report.")
    driver: Any = trusted_driver(run)
    if driver is None:
        return {"note": _NO_CONSENT}
    fields, text, _ = driver.report(run)
    if driver.kind == "solve":
        from hortus.inspector.convergence import convergence

        fields |= {"steps": convergence(run, driver.problem), "constraints": len(driver.problem.constraints)}
    return {"fields": fields, "text": text}


def holds(cache: RunCache, query: Nothing) -> object:
    found = []
    if server := cache.server():
        listed = sorted(newest_runs(server.store), key=lambda run: run.name)
        for run, held in zip(listed, open_holds_of_each(server.store, listed), strict=True):
            for hold in held:
                letter = hold.letter.decode(errors="replace")
                own = {"letter": letter, "observation": hold.observation or None, "answers": _answers(hold)}
                found.append(asdict(hold) | own | {"run": run.name})
    return {"holds": found, "store_options": cache.store_options}


def _answers(hold: Hold) -> list[Answer]:
    if hold.kind == "approval":
        return ["approved", "denied"]
    if hold.kind == "input":
        return []
    if hold.code == "tool_step_changed":
        return ["done", "retry"]
    if hold.code == "tool_step_failed":
        return ["failed", "retry"]
    if hold.tool:
        return ["done", "failed", "retry"]
    return ["retry"] if hold.stops_run else ["failed", "retry"]


def answer_hold(cache: RunCache, query: HoldAnswer) -> object:
    run = cache.owning(query.id, unknown_hold(query.id))
    try:
        result = msgspec.json.decode(query.result) if query.result.strip() else None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(
            "invalid_answer", f'The result must be JSON, as in "text" or {{"id": 7}}: {error}'
        ) from None
    if result is not None and query.answer != "done":
        raise InvalidInput("invalid_answer", "Only a call that is done has a result. Leave it empty.")
    run.answer(query.id, query.answer, result)
    return run.summary()
