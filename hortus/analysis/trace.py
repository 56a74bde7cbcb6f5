"""One decision from end to end, put together from what its stages recorded. It needs none of the user's code."""

from msgspec import Struct

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts import ids
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation, ToolCall, ToolResult, WorldEvent
from contracts.records import (
    Answered,
    Attempted,
    Called,
    Decided,
    Exchange,
    Observed,
    Record,
    Returned,
    record_key,
)
from workers.engine.observe import completed

_STAGES = (Observed, Decided, Called, Returned, Answered)


class Attempt(Struct, frozen=True):
    """One try. `outcome` is `ok`, the class of its error or, for a tool, `started` or a person's answer.

    `prompt`, `reply` and `reasoning` are a language model's.
    """

    number: int
    outcome: str
    code: str | None
    detail: str
    duration_ms: float
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float = 0.0
    prompt: list[dict[str, str]] | None = None
    reply: str | None = None
    reasoning: str | None = None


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


def trace(store: Store, run: Header, any_id: str) -> Trace:
    """`any_id` is a request_id, or the event_id of one of its events."""
    request_id = _request_of(store, run, any_id)
    found = evidence.find(store, run.uid, (record_key(stage, request_id) for stage in _STAGES))
    if not found:
        raise no_such_request(any_id)
    observed, decided, called, returned, answered = stages = [
        found.get(record_key(each, request_id)) for each in _STAGES
    ]
    decision = decided.decision if isinstance(decided, Decided) else None
    model_tries = [*evidence.attempts(store, run.uid, "model", request_id), decided if decision else None]
    tool_tries = [*evidence.attempts(store, run.uid, "tools", request_id), returned]
    after, until = answered.events if isinstance(answered, Answered) else (0, 0)
    observation = None
    if isinstance(observed, Observed):
        spec = read_spec(store, run.uid, observed.generation)
        observation = completed(observed.observation, spec, observed.withheld or ())
    return Trace(
        run=run.name,
        request_id=request_id,
        observation=observation,
        attempts=[_attempt(store, run, *pair) for pair in enumerate(filter(None, model_tries), 1)],
        decision=decision,
        tool_call=called.call if isinstance(called, Called) and called.route != "pass" else None,
        tool_attempts=[_attempt(store, run, *pair) for pair in enumerate(filter(None, tool_tries), 1)],
        tool_result=answered.result if isinstance(answered, Answered) else None,
        events=[
            event.published(run.uid, at) for at, event in log.events(store, run.uid, after=after, until=until)
        ],
        timings=[Timing(record.operation, record.at, record.duration_ms) for record in stages if record],
    )


def no_such_request(any_id: str) -> InvalidInput:
    return InvalidInput(
        "unknown_request",
        f"No decision or input has the id {any_id}. Take an agent's request_id from `hortus events RUN`.",
    )


def _attempt(store: Store, run: Header, number: int, record: Record) -> Attempt:
    basics = (
        number,
        *record.outcome,
        record.detail if isinstance(record, Attempted | Returned) else "",
        record.duration_ms,
    )
    said: Exchange | None = getattr(record, "exchange", None)
    if said is None:
        return Attempt(*basics)
    system = (
        [{"role": "system", "content": evidence.text(store, run.uid, said.system)}] if said.system else []
    )
    costs = said.tokens_in, said.tokens_out, said.cost_usd
    return Attempt(*basics, *costs, system + said.chat, said.reply, said.reasoning or None)


def _request_of(store: Store, run: Header, any_id: str) -> str:
    length = ids.length_at(any_id)
    if ids.uid_of(any_id) == run.uid and length and length <= run.length:
        return next(log.events(store, run.uid, after=length - 1, until=length))[1].request_id
    return any_id.encode(errors="replace").decode()
