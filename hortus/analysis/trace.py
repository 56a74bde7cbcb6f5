"""One decision from end to end, put together from what its stages recorded. It needs none of the user's code."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from bus.storage.shared_texts import TextReader
from bus.storage.specs import read_spec
from contracts import ids
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation, ToolCall, ToolResult, WorldEvent
from contracts.records import (
    Answered,
    Attempted,
    Called,
    Decided,
    Observed,
    Record,
    Returned,
    record_key,
)
from contracts.status import ENDED
from hortus.analysis.steps import Attempt, TurnStep, attempts_of, is_own_try, steps_of
from hortus.analysis.tables import policy_label
from workers.engine.observe import completed

_STAGES = (Observed, Decided, Called, Returned, Answered)


class Timing(Struct, frozen=True):
    operation: str
    at: float
    duration_ms: float


class Trace(Struct, frozen=True):
    """A stage that was not reached is None. `attempts` are the policy's, and `tool_attempts` an outside tool's."""

    run: str
    request_id: str
    observation: Observation | None
    attempts: list[Attempt]
    decision: Decision | None
    tool_call: ToolCall | None
    tool_attempts: list[Attempt]
    tool_result: ToolResult | None
    events: list[WorldEvent]
    timings: list[Timing]
    steps: Sequence[TurnStep] = ()


def trace(store: Store, run: Header, any_id: str) -> Trace:
    """`any_id` is a request_id, or the id of one of its events or tool steps."""
    request_id = _request_of(store, run, any_id)
    found = evidence.find(store, run.uid, (record_key(stage, request_id) for stage in _STAGES))
    if not found:
        raise no_such_request(any_id)
    observed, decided, called, returned, answered = stages = [
        found.get(record_key(each, request_id)) for each in _STAGES
    ]
    decision = decided.decision if isinstance(decided, Decided) else None
    tried, texts = evidence.attempts(store, run.uid, "model", request_id), TextReader(store, run.uid)
    model_tries: list[Record] = [*tried, *filter(None, [decided])]
    tool_tries = [*evidence.attempts(store, run.uid, "tools", request_id), returned]
    after, until = answered.events if isinstance(answered, Answered) else (0, 0)
    observation, steps = None, list[TurnStep]()
    if isinstance(observed, Observed):
        spec = read_spec(store, run.uid, observed.generation)
        observation = completed(observed.observation, spec, observed.withheld or ())
        policy = policy_label(spec.policies[spec.profile(observed.turn.actor_id).policy])
        steps += steps_of([*model_tries, *_tool_steps(store, run.uid, tried)], texts, policy)
    return Trace(
        run=run.name,
        request_id=request_id,
        observation=observation,
        attempts=attempts_of([each for each in model_tries if is_own_try(each)], texts),
        decision=decision,
        tool_call=called.call if isinstance(called, Called) and called.route != "pass" else None,
        tool_attempts=attempts_of(tool_tries, texts),
        tool_result=answered.result if isinstance(answered, Answered) else _after_the_end(run, returned),
        events=[
            event.published(run.uid, at) for at, event in log.events(store, run.uid, after=after, until=until)
        ],
        timings=[Timing(record.operation, record.at, record.duration_ms) for record in stages if record],
        steps=steps,
    )


def no_such_request(any_id: str) -> InvalidInput:
    return InvalidInput(
        "unknown_request",
        f"No decision or input has the id {any_id}. Take an agent's request_id from `hortus events RUN`.",
    )


def _after_the_end(run: Header, returned: Record | None) -> ToolResult | None:
    """A tool's result that came too late for the log."""
    if run.status not in ENDED or not isinstance(returned, Returned):
        return None
    turn = returned.turn
    how = {name: getattr(returned, name) for name in ("status", "code", "detail", "value")}
    return ToolResult(request_id=turn.request_id, actor_id=turn.actor_id, tick=turn.tick, **how)


def _tool_steps(store: Store, uid: str, attempts: list[Attempted]) -> Iterator[Record]:
    calls = dict.fromkeys(
        ids.step_id(it.turn.request_id, it.step.key) for it in attempts if it.step and it.step.kind == "tool"
    )
    keys = (record_key(stage, call) for call in calls for stage in (Called, Returned))
    yield from evidence.find(store, uid, keys).values()
    for call in calls:
        yield from evidence.attempts(store, uid, "tools", call)


def _request_of(store: Store, run: Header, any_id: str) -> str:
    length = ids.length_at(any_id)
    if ids.uid_of(any_id) == run.uid and length and length <= run.length:
        return next(log.events(store, run.uid, after=length - 1, until=length))[1].request_id
    return ids.turn_of(any_id.encode(errors="replace").decode())
