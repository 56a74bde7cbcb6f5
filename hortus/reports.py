"""What Hortus tells about runs: the shapes that `Run` returns and `--json` prints."""

from typing import Any, Literal

from msgspec import Struct

from bus import evidence, log, members, queues, runs
from bus.header import ENDED, Header
from bus.members import Member
from bus.store import Store
from contracts import ids
from contracts.envelopes import Answered, Attempted, Called, Decided, Observed, Record, record_key
from contracts.errors import InvalidInput
from contracts.holds import Hold, HoldKind
from contracts.messages import Decision, Observation, ToolCall, ToolResult, WorldEvent
from workers.engine.observing import completed
from workers.supervisor import is_served

Status = Literal["running", "interrupted", "paused", "finished", "failed", "cancelled"]


class Waiting(Struct, frozen=True):
    """A hold. `letter` has the bytes of a message that could not be handled."""

    id: str
    run: str
    kind: HoldKind
    error_class: str
    code: str
    message: str
    request_id: str | None
    traceback: str
    letter: bytes

    @classmethod
    def of(cls, hold: Hold, run: Header) -> "Waiting":
        return cls(
            **{field: getattr(hold, field) for field in cls.__struct_fields__ if field != "run"}, run=run.name
        )


class Summary(Struct, frozen=True):
    """`seconds` is from the first observation to the last event."""

    run: str
    status: Status
    ticks: int
    decisions: int
    world_revision: int
    digest: str
    cost_usd: float
    pause_reason: str | None
    seconds: float
    asleep: bool
    failure: str | None
    waiting: list[Waiting]


class Replay(Struct, frozen=True):
    run: str
    ticks: int
    world_revision: int
    digest: str
    state: Any


class Attempt(Struct, frozen=True):
    """One call of the policy. `outcome` is `ok`, or the class of its error."""

    number: int
    outcome: str
    code: str | None
    detail: str
    duration_ms: float


class Timing(Struct, frozen=True):
    operation: str
    at: float
    duration_ms: float


class Trace(Struct, frozen=True):
    """One decision from end to end. A stage that it has not reached is None."""

    run: str
    request_id: str
    observation: Observation | None
    attempts: list[Attempt]
    decision: Decision | None
    tool_call: ToolCall | None
    tool_result: ToolResult | None
    events: list[WorldEvent]
    timings: list[Timing]


class Overview(Struct, frozen=True):
    """`queues` counts each run's entries that wait or are in hand."""

    workers: list[dict[str, Any]]
    queues: list[dict[str, Any]]
    waiting: list[Waiting]


def status_of(run: Header, alive: list[Member]) -> Status:
    return "interrupted" if run.status == "running" and not is_served(run.pool, alive) else run.status


def summary(store: Store, run: Header, alive: list[Member] | None = None) -> Summary:
    return Summary(
        run=run.name,
        status=status_of(run, members.alive(store) if alive is None else alive),
        ticks=run.ticks,
        decisions=run.decisions,
        world_revision=run.world_revision,
        digest=run.digest,
        cost_usd=run.cost_usd,
        pause_reason=run.pause_reason or None,
        seconds=round(max(0, run.last_event_at - run.started_at), 4) if run.started_at else 0.0,
        asleep=run.is_asleep,
        failure=run.failure or None,
        waiting=[Waiting.of(hold, run) for hold in runs.holds(store, run.uid)],
    )


def summaries(store: Store) -> list[Summary]:
    alive = members.alive(store)
    return [summary(store, run, alive) for run in _headers(store)]


def overview(store: Store) -> Overview:
    workers = [
        {"role": member.role, "pid": member.pid, "host": member.host, "pool": member.pool}
        for member in members.alive(store)
        if member.role != members.SUPERVISOR
    ]
    unended = [run for run in _headers(store) if run.status not in ENDED]
    lags = {run.name: queues.lag(store, run.uid) for run in unended}
    return Overview(
        workers=workers,
        queues=[{"run": name, **lag} for name, lag in lags.items() if any(lag.values())],
        waiting=[Waiting.of(hold, run) for run in _headers(store) for hold in runs.holds(store, run.uid)],
    )


def _headers(store: Store) -> list[Header]:
    return sorted(
        (runs.read(store, uid) or runs.lost(name, uid) for name, uid in runs.names(store).items()),
        key=lambda run: run.created_at,
    )


def trace(store: Store, run: Header, any_id: str) -> Trace:
    """`any_id` is a request_id, or the event_id of one of its events."""
    request_id = _request_of(store, run, any_id)
    stages = (Observed, Decided, Called, Answered)
    found = evidence.find(store, run.uid, (record_key(stage, request_id) for stage in stages))
    observed, decided, called, answered = (found.get(record_key(stage, request_id)) for stage in stages)
    if not found:
        raise no_such_request(any_id)
    tries: list[Record] = [*evidence.attempts(store, run.uid, "model", request_id), *filter(None, [decided])]
    after, until = answered.events if isinstance(answered, Answered) else (0, 0)
    observation = None
    if isinstance(observed, Observed):
        observation = completed(observed.observation, runs.read_spec(store, run.uid, observed.generation))
    return Trace(
        run=run.name,
        request_id=request_id,
        observation=observation,
        attempts=[
            Attempt(
                number,
                *record.outcome,
                record.detail if isinstance(record, Attempted) else "",
                record.duration_ms,
            )
            for number, record in enumerate(tries, 1)
        ],
        decision=decided.decision if isinstance(decided, Decided) else None,
        tool_call=called.call if isinstance(called, Called) else None,
        tool_result=answered.result if isinstance(answered, Answered) else None,
        events=[
            event.published(run.uid, at) for at, event in log.events(store, run.uid, after=after, until=until)
        ],
        timings=[
            Timing(record.operation, record.at, record.duration_ms)
            for record in (observed, decided, called, answered)
            if record
        ],
    )


def no_such_request(any_id: str) -> InvalidInput:
    return InvalidInput(
        "unknown_request",
        f"No decision or input has the id {any_id}. Take the request_id of an agent's event from `hortus events RUN`.",
    )


def _request_of(store: Store, run: Header, any_id: str) -> str:
    length = ids.length_at(any_id)
    if ids.uid_of(any_id) == run.uid and length and length <= run.length:
        return next(log.events(store, run.uid, after=length - 1, until=length))[1].request_id
    return any_id.encode(errors="replace").decode()
