"""The JSON endpoints that the inspector's pages call, one function each. They are internal, and may change."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from bus.storage.headers import Header
from contracts.errors import InvalidInput, alternatives
from contracts.messages import Decision
from hortus.analysis.diff import first_difference
from hortus.analysis.tables import policy_label
from hortus.analysis.trace import no_such_request
from hortus.console.remedies import resuming
from hortus.inspector import decisions, events, hold_cards, run_list, setups, turns
from hortus.inspector.run_cache import RunCache
from hortus.inspector.timeline import Timeline
from hortus.inspector.world_thread import WorldUnavailable
from hortus.runs.consent import trusted_driver
from hortus.runs.handle import Handle
from hortus.runs.holds import Answer, unknown_hold
from hortus.runs.summary import activity, open_holds, open_runs

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0)]
PageNumber = Annotated[int, Meta(ge=0, le=10**9)]

_NO_CONSENT = (
    "This run came from an archive, and nobody here has agreed to run its code. "
    "If you trust it, say so with `hortus resume RUN --accept-code`."
)


class Nothing(Struct): ...


class RunSearch(Struct):
    page: PageNumber = 0
    find: str = ""
    only_open: bool = False


class OfRun(Struct):
    run: str


class AtTick(OfRun):
    tick: Count = 0


class Search(AtTick):
    after: Count | None = None
    agent: str = ""
    kind: str = ""
    find: str = ""
    transcript: bool = False


class OfAgent(OfRun):
    """With no `page`, it asks for the last."""

    id: str
    page: PageNumber | None = None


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


class Move(Struct, forbid_unknown_fields=True):
    """A person's Decision for the agent that they play. Each of the `arguments` is JSON as text."""

    id: str
    action: str
    arguments: dict[str, str] = {}
    reason: str = ""


def shell(cache: RunCache, query: Nothing) -> object:
    """What a suggested command begins and ends with."""
    return {"program": cache.program, "store_options": cache.store_options}


def runs(cache: RunCache, query: RunSearch) -> object:
    if (server := cache.server()) is None:
        return run_list.NO_RUNS
    return run_list.page(cache, server.store, number=query.page, find=query.find, only_open=query.only_open)


def machinery(cache: RunCache, query: Nothing) -> object:
    now = (server := cache.server()) and activity(server.store)
    return {"workers": now.workers if now else [], "queues": now.queues if now else []}


def summary(cache: RunCache, query: OfRun) -> object:
    run = cache.named(query.run)
    header = run.header()
    return _standing(run) | setups.facts(run.store, header, cache.timeline(run.store, header).spec)


def _standing(run: Handle) -> dict[str, Any]:
    now = run.summary()
    is_stopped = now.status in ("paused", "interrupted")
    resume = resuming(run.store, run.header())._asdict() if is_stopped else None
    return asdict(now) | {"waiting": len(now.waiting), "resume": resume}


def code(cache: RunCache, query: OfRun) -> object:
    return setups.code(cache.named(query.run).spec())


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
    header = run.header()
    agents = cache.timeline(run.store, header).spec.agents
    chosen = events.chosen_by(query.agent.strip(), agents)
    wanted = events.Filter(agents, chosen, query.kind.strip(), query.find, query.transcript)
    return events.page(run.store, header, wanted, tick=query.tick, after=query.after)


def _run_at_tick(cache: RunCache, query: AtTick) -> Handle:
    run = cache.named(query.run)
    if query.tick > (ticks := run.header().ticks):
        raise InvalidInput("unknown_tick", f"{run.name} has played {ticks} ticks. Choose 0 to that.")
    return run


def agent(cache: RunCache, query: OfAgent) -> object:
    run = cache.named(query.run)
    header = run.header()
    spec = cache.timeline(run.store, header).spec
    if header.driver or query.id not in spec.agents:
        hint = "It is no run of agents." if header.driver else alternatives(query.id, spec.agents)
        raise InvalidInput("unknown_agent", f"{run.name} has no agent {query.id:.80}. {hint}")
    profile, seat = spec.profile(query.id), list(spec.agents).index(query.id)
    return asdict(turns.page(run.store, header, query.id, seat=seat, number=query.page)) | {
        "policy": policy_label(spec.policies[profile.policy]),
        "instructions": profile.instructions,
        "page_size": turns.PAGE_SIZE,
    }


def decision(cache: RunCache, query: OfRequest) -> object:
    return decisions.described(cache, cache.owning(query.id, no_such_request(query.id)), query.id)


def difference(cache: RunCache, query: OfTwo) -> object:
    a, b = cache.named(query.a), cache.named(query.b)
    return {"difference": first_difference(a, b), "setups": setups.differences(a.spec(), b.spec())}


def report(cache: RunCache, query: OfRun) -> object:
    """Returns the report of a run that has a driver: a sim, a training or a solve."""
    run = cache.named(query.run)
    if not run.header().driver:
        raise InvalidInput("not_driven", f"{run.name} is a run of agents, and has no report.")
    if run.header().kind == "sim":
        from hortus.inspector import study_report

        return study_report.report(cache, run)
    driver: Any = trusted_driver(run)
    if driver is None:
        return {"note": _NO_CONSENT}
    if driver.kind == "solve":
        from hortus.inspector import solve_report

        return solve_report.report(run, driver)
    return {"text": driver.report(run).text}


def holds(cache: RunCache, query: Nothing) -> object:
    """The ids of all holds. Each card is asked for once, since it reads its turn."""
    held = open_runs(server.store) if (server := cache.server()) else []
    return {"holds": [hold.id for _, own in held for hold in own]}


def hold(cache: RunCache, query: OfRequest) -> object:
    """The card is None if the hold has been settled in the meantime."""
    run = cache.owning(query.id, unknown_hold(query.id))
    header = run.header()
    found = next((each for each in open_holds(run.store, header) if each.id == query.id), None)
    return {"hold": found and hold_cards.card(run.store, header, found)}


def answer_hold(cache: RunCache, query: HoldAnswer) -> object:
    run = cache.owning(query.id, unknown_hold(query.id))
    result = _decoded(query.result, "The result") if query.result.strip() else None
    if result is not None and query.answer != "done":
        raise InvalidInput("invalid_answer", "Only a call that is done has a result. Leave it empty.")
    run.answer(query.id, query.answer, result)
    return _standing(run)


def play_turn(cache: RunCache, query: Move) -> object:
    run = cache.owning(query.id, unknown_hold(query.id))
    arguments = {name: _decoded(text, f"{name:.80}") for name, text in query.arguments.items()}
    run.decide(query.id, Decision(action=query.action, arguments=arguments, reason=query.reason))
    return _standing(run)


def _decoded(text: str, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(
            "invalid_answer", f'{what} must be JSON, as in "text", [1, 2] or {{"id": 7}}: {error}'
        ) from None
