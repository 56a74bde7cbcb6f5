"""Driven runs: those whose next step is chosen by a client with a call stack, such as a solver.

A driver's insides are never stored. On each resume it starts from the top, and is answered from the
records until it reaches new ground. It holds the run as a member whose name is the run's epoch.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import msgspec

from bus import evidence, members, queues, runs
from bus.commit import commit
from bus.header import ENDED, Header
from bus.location import Location
from bus.members import Member
from bus.plan import Commit
from bus.store import Store
from contracts.encoding import storable
from contracts.envelopes import Answered, Called, Record, Returned, Turn, record_key
from contracts.errors import DatabaseError, HortusError
from contracts.log import START
from contracts.messages import ToolCall
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from hortus.watching import Serving
from workers import resuming

if TYPE_CHECKING:
    from hortus.handle import Handle

_WAIT_S = 0.2
_CHECK_S = 0.25
_TEND_S = 0.05


class Report(NamedTuple):
    """How a driven run stands: further keys for `--json`, and text for a person."""

    fields: dict[str, Any]
    text: str
    succeeded: bool = True


class Driver(Protocol):
    """A frozen Struct, stored in the run's spec. `kind` is also the actor of the run's events."""

    kind: ClassVar[str]
    roles: ClassVar[tuple[str, ...]]

    def drive(self, session: "Session") -> None:
        """Returning finishes the run."""

    def changed(self, settings: Mapping[str, str], run: "Handle") -> "Driver":
        """The driver after the KEY=VALUE of `resume`. One that differs reopens a finished run."""

    def report(self, run: "Handle") -> Report:
        """From the store alone, at any point of the run."""


class Request(NamedTuple):
    """`key` becomes the end of the request_id, so it has only letters, digits and dots."""

    key: str
    tool: str
    arguments: dict[str, Any]
    route: Literal["outside", "registrar"] = "outside"


class Stopped(BaseException):
    """The run was paused, ended or taken over. Not an `Exception`, which a library might swallow."""


class Session:
    """What a driver can do while it holds its run."""

    def __init__(self, location: Location, store: Store, run: Header, serving: Serving) -> None:
        self.location, self.store, self.run, self.watcher = location, store, run, serving.watcher
        self._stop = serving.stop
        self._cursor = evidence.latest_page(store, run.uid)
        self._next_check = 0.0

    def call(self, requests: Sequence[Request], *, at_once: int = 1) -> list[Returned]:
        """Each request's first result, which is never asked for twice."""
        calls = [self._called(request) for request in requests]
        keys = [record_key(Returned, called.turn.request_id) for called in calls]
        results: dict[str, Any] = evidence.find(self.store, self.run.uid, keys)
        unsent = deque(
            {key: called for key, called in zip(keys, calls, strict=True) if key not in results}.items()
        )
        in_flight: dict[str, Called] = {}
        while unsent or in_flight:
            self.check()
            if batch := dict(unsent.popleft() for _ in range(min(len(unsent), at_once - len(in_flight)))):
                self._commit(Commit([*batch.values()]))
                in_flight |= batch
            self._cursor, news = evidence.wait(self.store, self.run.uid, self._cursor, _WAIT_S)
            for record in news or self._recover(in_flight):
                if in_flight.pop(record.key, None):
                    results[record.key] = record
        return [results[key] for key in keys]

    def note(self, key: str, action: str, value: object) -> None:
        """Put a result of the driver's own in the log. A key counts once."""
        called = self._called(Request(key, action, {}))
        value = msgspec.json.decode(storable(value, f"The {action}", canonical=True))
        self._commit(
            Commit([Returned(turn=called.turn, call=called.call, status="ok", value=value, at=called.at)])
        )

    def serve(self, name: str, spec: PinnedSpec, limits: Limits) -> str:
        """Start another run on the same workers, or resume the one of that name. Gives its uid."""
        uid = runs.find(self.store, name)
        run = runs.require(self.store, uid) if uid else runs.create(self.store, name, spec, limits)
        if run.status not in ENDED:
            accepted = uid and runs.read_spec(self.store, uid, run.generation) != spec
            resuming.resume(
                self.store, run, self.run.pool, resuming.Changes(spec if accepted else None, limits)
            )
        return run.uid

    def check(self) -> None:
        """Raise `Stopped` or KeyboardInterrupt if the driver should stop. Cheap enough to call very often."""
        if self._stop.is_set():
            raise KeyboardInterrupt
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_S
            self.store.require_in_place()
            now = runs.require(self.store, self.run.uid)
            if (now.status, now.epoch) != ("running", self.run.epoch):
                raise Stopped

    def pause(self, reason: str) -> None:
        """Stop here. This does not return."""
        self.flush()
        runs.stop(self.store, self.run.uid, "paused", reason)
        raise Stopped

    def finish(self) -> None:
        self.flush()
        self._commit(Commit(ends_as="finished"))

    def flush(self) -> None:
        """Wait until the log has every result, sending again any that a lost queue took with it."""
        while True:
            while queues.lag(self.store, self.run.uid)["executor"]:
                self.check()
                time.sleep(0.005)
            unlogged: dict[str, Record] = {}
            for record in evidence.scan(self.store, self.run.uid):
                if isinstance(record, Returned):
                    unlogged[record.turn.request_id] = record
                elif isinstance(record, Answered):
                    unlogged.pop(record.turn.request_id, None)
            if not unlogged:
                return
            self.check()
            self._commit(Commit(repeats=list(unlogged.values())))

    def _recover(self, in_flight: Mapping[str, Called]) -> list[Record]:
        """In a silence: pause for a hold, and send again what no queue has any more."""
        uid, lag = self.run.uid, queues.lag(self.store, self.run.uid)
        if lag["tools"] or lag["registrar"]:
            return []
        if holds := runs.holds(self.store, uid):
            runs.stop(self.store, uid, "paused", holds[0].kind)
            raise Stopped
        found = evidence.find(self.store, uid, in_flight)
        self._commit(Commit([called for key, called in in_flight.items() if key not in found]))
        return list(found.values())

    def _called(self, request: Request) -> Called:
        request_id, actor_id = f"{self.run.uid}-{request.key}", self.run.driver
        call = ToolCall(
            request_id=request_id,
            actor_id=actor_id,
            tick=0,
            world_revision=0,
            action=request.tool,
            arguments=request.arguments,
        )
        turn = Turn(request_id, actor_id, 0, 0, START, 0)
        return Called(turn=turn, call=call, route=request.route, at=round(time.time(), 4))

    def _commit(self, work: Commit) -> None:
        if commit(self.store, self.run.uid, work, "tools").outcome == "gone":
            raise Stopped


def notes(store: Store, uid: str, keys: Sequence[str]) -> dict[str, Any]:
    """The values of those of a driver's notes and calls that are recorded, by their keys."""
    wanted = {record_key(Returned, f"{uid}-{key}"): key for key in keys}
    found = evidence.find(store, uid, wanted)
    return {wanted[key]: record.value for key, record in found.items() if isinstance(record, Returned)}


@contextmanager
def holding(store: Store, member: Member, tend: Callable[[], object]) -> Iterator[None]:
    """Keep the driver's lease and its workers alive, however long it computes."""
    done = threading.Event()

    def keep() -> None:
        beat_at = 0.0
        while not done.wait(_TEND_S):
            with suppress(HortusError):  # The driver meets the same error, and acts on it.
                tend()
                if time.monotonic() >= beat_at:
                    beat_at = time.monotonic() + 1
                    members.beat(store, member)

    members.beat(store, member)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
        with suppress(DatabaseError):
            members.leave(store, member)
