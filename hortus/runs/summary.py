"""How runs stand, in the shapes that `Run` returns and `--json` prints."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from bus import runs
from bus.connection.store import Store
from bus.queue import members
from bus.queue.consumer import queue_lengths_of_each
from bus.queue.members import Member
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.holds import holds_of_each
from contracts.errors import DatabaseError
from contracts.holds import Hold, HoldKind
from contracts.messages import Observation, ToolSchema
from contracts.status import ENDED, ShownStatus
from hortus.runs.kinds import kind_named
from workers.engine.projection import Projection
from workers.supervisor import is_served


class Waiting(Struct, frozen=True):
    """A hold. `letter` has the bytes of a message that could not be handled; `tool` and `arguments` are a call's.

    `observation` and `actions` are what a person who plays an agent sees, and may do.
    """

    id: str
    run: str
    kind: HoldKind
    error_class: str
    code: str
    message: str
    request_id: str | None
    traceback: str
    letter: bytes
    tool: str | None
    arguments: dict[str, Any] | None
    observation: Observation | None = None
    actions: Sequence[ToolSchema] = ()

    @classmethod
    def of(cls, hold: Hold, run: Header) -> "Waiting":
        shared = {name: value for name, value in asdict(hold).items() if name in cls.__struct_fields__}
        seen = shared["observation"] = hold.observation or None
        return cls(**shared, run=run.name, actions=seen.tools if seen else ())


class Summary(Struct, frozen=True):
    """`seconds` is from the first observation to the last event. Only a list of runs has their sizes."""

    run: str
    status: ShownStatus
    ticks: int
    decisions: int
    world_revision: int
    digest: str
    cost_usd: float
    tokens: int
    pause_reason: str | None
    seconds: float
    asleep: bool
    failure: str | None
    waiting: list[Waiting]
    kind: str = "play"
    size_bytes: int | None = None
    warnings: tuple[str, ...] = ()


class Replay(Struct, frozen=True):
    run: str
    ticks: int
    world_revision: int
    digest: str
    state: Any

    @classmethod
    def of(cls, name: str, projection: Projection) -> "Replay":
        runtime = projection.runtime
        return cls(name, runtime.tick, runtime.world_revision, projection.position.digest, projection.state)


class Activity(Struct, frozen=True):
    """`queues` counts each run's entries that wait or are in hand."""

    workers: list[dict[str, Any]]
    queues: list[dict[str, Any]]
    waiting: list[Waiting]


def status_of(run: Header, alive: list[Member]) -> ShownStatus:
    return "interrupted" if run.status == "running" and not is_served(run, alive) else run.status


def open_holds(store: Store, run: Header) -> list[Hold]:
    return open_holds_of_each(store, [run])[0]


def open_holds_of_each(store: Store, listed: Sequence[Header]) -> list[list[Hold]]:
    """A run that has ended needs no more turns. It may still have calls in doubt."""
    found = zip(listed, holds_of_each(store, [run.uid for run in listed]), strict=True)
    return [[it for it in holds if it.kind != "input" or run.status not in ENDED] for run, holds in found]


def summarize(store: Store, run: Header, alive: list[Member] | None = None) -> Summary:
    return _summary(run, members.alive(store) if alive is None else alive, open_holds(store, run))


def _summary(run: Header, alive: list[Member], holds: Sequence[Hold], size: int | None = None) -> Summary:
    return Summary(
        run=run.name,
        status=status_of(run, alive),
        size_bytes=size,
        ticks=run.ticks,
        decisions=run.decisions,
        world_revision=run.world_revision,
        digest=run.digest,
        cost_usd=round(run.cost_usd, 12),
        tokens=run.tokens,
        pause_reason=run.pause_reason or None,
        seconds=_seconds(run),
        kind=run.kind,
        warnings=run.warnings,
        asleep=run.is_asleep,
        failure=run.failure or None,
        waiting=[Waiting.of(hold, run) for hold in holds],
    )


def _seconds(run: Header) -> float:
    # The first record of a sim or a training is a result, which may come hours after its start.
    began = min(run.created_at, run.started_at) if kind_named(run.kind).has_episodes else run.started_at
    return round(max(0, run.last_event_at - began), 4) if run.started_at else 0.0


def newest_runs(store: Store, *, limit: int | None = None, match: str = "") -> list[Header]:
    """Oldest first."""
    return headers.each_or_placeholder(store, catalogue.newest(store, limit=limit, match=match))


def summarize_each(store: Store, listed: Sequence[Header]) -> list[Summary]:
    alive, holds, sizes = members.alive(store), open_holds_of_each(store, listed), runs.sizes(store, listed)
    return [_summary(run, alive, held, size) for run, held, size in zip(listed, holds, sizes, strict=True)]


def open_runs(store: Store) -> list[tuple[Header, list[Hold]]]:
    """The runs that have not ended or that have holds, oldest first, each with its holds.

    It takes the others that it meets off the list, so each run that has ended is read here only once.
    """
    listed = list(filter(None, headers.read_each(store, catalogue.open_uids(store))))
    found, closed = [], []
    for run, holds in zip(listed, open_holds_of_each(store, listed), strict=True):
        if holds or run.status not in ENDED:
            found.append((run, holds))
        else:
            closed.append(run)
    if closed:
        with suppress(DatabaseError):  # A server with a full disk can still be read.
            _close(store, closed)
    return sorted(found, key=lambda each: each[0].created_at)


def _close(store: Store, ended: Sequence[Header]) -> None:
    catalogue.note_closed(store, [run.uid for run in ended])
    # They are read after that, so that a driven run which is reopened at the same moment is not missed.
    for run in headers.read_each(store, [run.uid for run in ended if run.driver]):
        if run and run.status not in ENDED:
            catalogue.note_begun(store, run.uid)


def activity(store: Store) -> Activity:
    workers = [
        {"role": member.role, "pid": member.pid, "host": member.host, "pool": member.pool}
        for member in members.alive(store)
        if member.role not in (members.SUPERVISOR, members.DRIVER)
    ]
    held = open_runs(store)
    unended = [run for run, _ in held if run.status not in ENDED]
    lags = zip(unended, queue_lengths_of_each(store, [run.uid for run in unended]), strict=True)
    return Activity(
        workers=workers,
        queues=[{"run": run.name, **lag} for run, lag in lags if any(lag.values())],
        waiting=[Waiting.of(hold, run) for run, holds in held for hold in holds],
    )
