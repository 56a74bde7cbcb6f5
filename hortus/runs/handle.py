"""The internal handle on one run, behind `hortus.Run`. Each answer comes from the store as it is now."""

import secrets
import time
from collections.abc import Iterator
from typing import Any, Protocol

from bus import runs
from bus.connection.store import Store
from bus.queue import members
from bus.queue.consumer import leaseholders
from bus.storage import headers, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts import ids
from contracts.errors import InvalidInput
from contracts.messages import WorldEvent
from contracts.stored_spec import StoredSpec
from hortus.runs.holds import Answer, answer_hold
from hortus.runs.options import ResumeOptions
from hortus.runs.summary import Replay, Summary, summarize
from hortus.spec.validate import user_errors
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.replay import catch_up, project, reach, rules_of
from workers.usercode import loader

_POLL_S = 0.05


def made_up_name(label: str) -> str:
    return f"{label[:40]}-{secrets.token_hex(3)}"


def require_revision(run: Header, at: int | None) -> None:
    if at is not None and not 0 <= at <= run.world_revision:
        raise InvalidInput(
            "unknown_revision", f"{run.name} has the revisions 0 to {run.world_revision}, not {at}."
        )


class Backend(Protocol):
    """What gives runs their workers: a real `Server`, or the test kit's single process."""

    store: Store

    def resume(self, uid: str, options: ResumeOptions) -> None:
        """Serve the run until it ends, pauses or sleeps. `options` has a spec or limits only if they are new."""


class Handle:
    def __init__(self, backend: Backend, uid: str, load: loader.Loader = loader.load) -> None:
        self.backend, self.store, self.uid, self.load = backend, backend.store, uid, load
        self.name = self.header().name

    def header(self) -> Header:
        return headers.require(self.store, self.uid)

    def spec(self) -> StoredSpec:
        return read_spec(self.store, self.uid, self.header().generation)

    def rules(self, spec: StoredSpec) -> Rules:
        return rules_of(spec, self.load)

    def summary(self) -> Summary:
        return summarize(self.store, self.header())

    def beginning(self) -> Projection:
        """A projection of none of the log."""
        spec = self.spec()
        return Projection(self.uid, spec, self.rules(spec))

    def projection(self) -> Projection:
        spec = self.spec()
        with user_errors("The log cannot be folded."):
            if loader.changed_files(spec):  # The snapshots were made by the old code.
                return reach(self.store, self.beginning().forget_agents(), self.header().position)
            return project(self.store, self.uid, spec, self.rules(spec))

    def replay(self, at: int | None = None) -> Replay:
        """Fold the log with no snapshot, so that every event is checked against the digest."""
        run = self.header()
        require_revision(run, at)
        with user_errors("The log cannot be folded."):
            projection = self.beginning().forget_agents()
            if at is None or at == run.world_revision:
                return Replay.of(self.name, reach(self.store, projection, run.position))
            return Replay.of(self.name, catch_up(self.store, projection, run.length, world_revision=at))

    def events(self, *, after: str | None = None, follow: bool = False) -> Iterator[WorldEvent]:
        length = 0 if after is None else ids.length_at(after)
        if length is None or (after and ids.uid_of(after) != self.uid) or length > self.header().length:
            raise InvalidInput("unknown_event", f"{self.name} has no event with the id {after}.")
        return self._events(length, follow=follow)

    def pause(self) -> None:
        runs.stop(self.store, self.uid, "paused", "requested")
        while self.header().status == "paused":
            alive = {member.name for member in members.alive(self.store)}
            if not alive & leaseholders(self.store, self.uid):
                return
            time.sleep(_POLL_S)

    def cancel(self) -> None:
        runs.stop(self.store, self.uid, "cancelled")

    def answer(self, hold_id: str, answer: Answer, result: Any = None) -> None:
        answer_hold(self.store, self.uid, hold_id, answer, result)

    def _events(self, length: int, *, follow: bool) -> Iterator[WorldEvent]:
        while True:
            run = self.header()
            for at, event in log.events(self.store, self.uid, after=length, until=run.length):
                yield event.published(self.uid, at)
            length = max(length, run.length)
            if not follow or run.status != "running":
                return
            if self.summary().status == "interrupted" and self.header().length == length:
                return
            time.sleep(_POLL_S)
