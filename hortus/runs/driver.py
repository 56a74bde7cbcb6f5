"""Driven runs: those whose next step is chosen by a driver, such as a solver, in the user's own process.

A driver's call stack is never stored. On each resume it starts from the top, and is answered from the records
until it asks for something new. It owns its run as a member whose name is the run's epoch.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from bus import runs
from bus.commit import commit
from bus.commit_plan import Commit
from bus.connection.location import Location
from bus.connection.store import Store
from bus.queue.consumer import queue_lengths
from bus.resume import resume_in_pool
from bus.storage import catalogue, evidence, headers
from bus.storage.headers import Header
from bus.storage.holds import read_holds
from bus.storage.specs import read_bundle, read_spec
from contracts.encoding import Strict, in_own_order, storable
from contracts.errors import InvalidInput
from contracts.holds import Hold
from contracts.log import START
from contracts.messages import ToolCall
from contracts.records import Answered, Called, Record, Returned, TurnInfo, record_key
from contracts.spec import CacheMode, Limits
from contracts.status import ENDED
from contracts.stored_spec import StoredSpec
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions

_WAIT_S = 0.2
_CHECK_S = 0.25


class Report(NamedTuple):
    """How a driven run stands: further keys for `--json`, and text for a person."""

    fields: dict[str, Any]
    text: str
    succeeded: bool = True


class Table(NamedTuple):
    """`columns` has each column's pandas type."""

    columns: Mapping[str, str]
    rows: Iterable[tuple[Any, ...]]

    def records(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


class Driver(Strict, frozen=True):
    """The base of all drivers. Its fields are stored in the run's spec, and `kind` is the actor of its events."""

    kind: ClassVar[str]

    def drive(self, context: "DriverContext") -> None:
        """Do the run's work. Returning finishes the run."""
        raise NotImplementedError

    def report(self, run: Handle) -> Report:
        """How the run stands, from the store alone and at any point."""
        raise NotImplementedError

    def with_settings(self, settings: Mapping[str, str], run: Handle) -> Self:
        """The driver after the KEY=VALUE of `hortus resume`. A change reopens a finished run."""
        if settings:
            raise only_limits(run.name, settings)
        return self

    def map_specs(self, change: Callable[[StoredSpec], StoredSpec]) -> Self:
        """The driver after `change` to each spec that it holds, such as those of its episodes."""
        return self

    def with_new_code(self, change: Callable[[StoredSpec], StoredSpec], run: Handle) -> Self:
        """The driver after `change` to the specs of all that it has still to do."""
        return self.map_specs(change)

    def with_cache(self, mode: CacheMode) -> Self:
        raise InvalidInput("unknown_key", f"A {self.kind} run calls no language model, so it takes no cache.")

    def artifact_folder(self) -> str | None:
        """Where the run keeps files that are in no archive."""
        return None

    def with_artifact_folder(self, folder: Path) -> Self:
        return self

    def table(self, run: Handle, name: str, fixed: Mapping[str, str]) -> Table:
        """The table `points` or `front`. It has the `fixed` columns, and then any of the run's own."""
        return Table(fixed, ())


def only_limits(name: str, settings: Iterable[str], advice: str = "") -> InvalidInput:
    return InvalidInput(
        "unknown_key", f"{name} takes only limits, as in limits.usd=5, not {', '.join(settings)}.{advice}"
    )


class Request(NamedTuple):
    """`key` becomes the end of the request_id, so it has only letters, digits and dots."""

    key: str
    tool: str
    arguments: dict[str, Any]
    route: Literal["outside", "registrar"] = "outside"


class Stopped(BaseException):
    """The run was paused, ended or taken over. Not an `Exception`, which a library might swallow."""


class DriverContext:
    """What a driver can do while it owns its run."""

    def __init__(self, location: Location, store: Store, run: Header, options: ResumeOptions) -> None:
        self.location, self.store, self.run, self.watcher = location, store, run, options.watcher
        self._stop = options.stop
        self._cursor = evidence.latest_page(store, run.uid)
        self._next_check, self._spending = 0.0, (run.tokens, run.cost_usd)

    def call(self, requests: Sequence[Request], *, at_once: int = 1) -> list[Returned]:
        """Call tools, and return their results. A request that already has a result is not sent again."""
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
        """Put one of the driver's own results in the log. Only the first with each key counts."""
        self.note_each(action, {key: value})

    def note_each(self, action: str, values: Mapping[str, object]) -> None:
        """Several of those by their keys, in one commit."""
        work = Commit()
        for key, value in values.items():
            called, data = (
                self._called(Request(key, action, {})),
                storable(value, f"The {action}", canonical=True),
            )
            plain = in_own_order(value, data) if self.run.schema_version > 1 else msgspec.json.decode(data)
            work.messages.append(
                Returned(turn=called.turn, call=called.call, status="ok", value=plain, at=called.at)
            )
        if work.messages:
            self._commit(work)

    def note_spending(self, tokens: int, cost_usd: float) -> None:
        """Put what the run's episodes have spent in its own header, for lists of runs."""
        if (tokens, cost_usd) != self._spending:
            self._spending = tokens, cost_usd
            self._commit(Commit(fields={"tokens": tokens, "cost_usd": f"{cost_usd:.15f}"}))

    def start_episode(self, name: str, spec: StoredSpec, limits: Limits) -> str:
        """Start another run on the same workers, or resume the one of that name. Returns its uid."""
        if uid := catalogue.find(self.store, name):
            run = headers.require(self.store, uid)
        else:
            run = runs.create(self.store, name, spec, limits, parent=self.run.uid)
        if run.status not in ENDED:
            is_new_code = uid and read_spec(self.store, uid, run.generation) != spec
            resume_in_pool(self.store, run, self.run.pool, spec=spec if is_new_code else None, limits=limits)
        return run.uid

    def with_code(self, inner: StoredSpec) -> StoredSpec:
        """One of the driver's own specs, with the code that the run stored for it."""
        return inner.with_bundles(partial(read_bundle, self.store, self.run.uid, ""))

    def check(self) -> None:
        """Raise `Stopped` or KeyboardInterrupt if the driver should stop. Cheap enough to call very often."""
        if self._stop.is_set():
            raise KeyboardInterrupt
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_S
            self.store.require_in_place()
            now = headers.require(self.store, self.run.uid)
            if (now.status, now.epoch) != ("running", self.run.epoch):
                raise Stopped

    def pause(self, reason: str) -> None:
        """Stop here. This does not return."""
        self.flush()
        runs.stop(self.store, self.run.uid, "paused", reason)
        raise Stopped

    def hold(self, hold: Hold) -> None:
        """Stop here, with a hold that says why. This does not return."""
        self.flush()
        self._commit(Commit(holds=[hold]))
        raise Stopped

    def finish(self) -> None:
        self.flush()
        self._commit(Commit(ends_as="finished"))

    def flush(self) -> None:
        """Wait until the log has every result, sending again any that a lost queue took with it."""
        while True:
            while queue_lengths(self.store, self.run.uid)["executor"]:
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
        """When no result comes, pause if there is a hold, or else send again the calls that no queue has."""
        uid, lag = self.run.uid, queue_lengths(self.store, self.run.uid)
        if lag["tools"] or lag["registrar"]:
            return []
        if holds := read_holds(self.store, uid):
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
        turn = TurnInfo(request_id, actor_id, 0, 0, START, 0)
        return Called(turn=turn, call=call, route=request.route, at=round(time.time(), 4))

    def _commit(self, work: Commit) -> None:
        if commit(self.store, self.run.uid, work).outcome == "gone":
            raise Stopped


def notes(store: Store, uid: str, keys: Sequence[str]) -> dict[str, Any]:
    """The values of those of a driver's notes and calls that are recorded, by their keys."""
    wanted = {record_key(Returned, f"{uid}-{key}"): key for key in keys}
    found = evidence.find(store, uid, wanted)
    return {wanted[key]: record.value for key, record in found.items() if isinstance(record, Returned)}
