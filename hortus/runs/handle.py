"""The internal handle on one run, behind `hortus.Run`. Each answer comes from the store as it is now."""

import secrets
import time
from collections.abc import Iterator
from copy import copy
from typing import Any, Protocol

from bus import runs
from bus.connection.store import Store
from bus.queue import members
from bus.queue.consumer import leaseholders
from bus.storage import headers, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec_with_code
from contracts import ids
from contracts.errors import InvalidInput
from contracts.log import Metric
from contracts.messages import Decision, WorldEvent
from contracts.stored_spec import StoredSpec
from hortus.runs.holds import Answer, answer_hold, answer_input
from hortus.runs.options import ResumeOptions
from hortus.runs.state_reader import StateReader
from hortus.runs.summary import Summary, summarize
from hortus.spec.loaders import load_as_played
from workers.usercode import loader

_POLL_S = 0.05


def made_up_name(label: str) -> str:
    return f"{label[:40]}-{secrets.token_hex(3)}"


class Backend(Protocol):
    """What gives runs their workers: a real `Server`, or the test kit's single process."""

    store: Store

    def resume(self, uid: str, options: ResumeOptions) -> None:
        """Serve the run until it ends, pauses or sleeps. `options` has a spec or limits only if they are new."""


class Handle:
    """`load` gives the code as it was played. Unless `stored_code` is set, today's files win if they were edited."""

    def __init__(
        self, backend: Backend, uid: str, load: loader.Loader = load_as_played, *, stored_code: bool = False
    ) -> None:
        self.backend, self.store, self.uid, self.load = backend, backend.store, uid, load
        self.name, self.stored_code = self.header().name, stored_code

    @property
    def carried_metrics(self) -> list[Metric] | None:
        """Only an archive has its metrics worked out already."""
        return None

    def writable(self) -> "Handle":
        """This handle, for changing or playing the run. That of an archive refuses."""
        return self

    def other(self, run: Header) -> "Handle":
        """A handle like this one on another run of the same store, such as one of its episodes."""
        other = copy(self)
        other.uid, other.name = run.uid, run.name
        return other

    def header(self) -> Header:
        return headers.require(self.store, self.uid)

    def spec(self) -> StoredSpec:
        return read_spec_with_code(self.store, self.header())

    def summary(self) -> Summary:
        return summarize(self.store, self.header())

    def reader(self) -> StateReader:
        return StateReader(self.store, self.header(), self.load, stored_code=self.stored_code)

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

    def decide(self, hold_id: str, decision: Decision) -> None:
        answer_input(self.store, self.uid, hold_id, decision)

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
