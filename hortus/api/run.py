"""The class `hortus.Run`. Every name here is public, and is kept in all later releases."""

import os
import warnings
from collections.abc import Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import UNSET, UnsetType

from contracts import ids
from contracts.errors import InvalidInput
from contracts.log import Position
from contracts.messages import Decision, WorldEvent
from contracts.model import Policy
from contracts.spec import CacheMode, Limits
from contracts.status import ShownStatus
from contracts.world import Action
from hortus.analysis.diff import Difference, first_difference
from hortus.analysis.trace import Trace, trace
from hortus.api.display import card
from hortus.api.inquiring import Inquiring
from hortus.console.progress import watching
from hortus.runs.fork import create_fork
from hortus.runs.handle import Handle
from hortus.runs.inputs import inject_action, send_message
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.summary import Replay, Summary, Waiting
from hortus.spec.validate import require_type
from hortus.studies import sharing, tables
from hortus.text import counted, spending
from workers.usercode import loader

if TYPE_CHECKING:
    import pandas


class Run(Inquiring):
    """A run, live or not. `hortus.run`, `hortus.open`, `hortus.load` and `hortus.testing.run` give one."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._state: tuple[Position, Any] | None = None

    def __repr__(self) -> str:
        now = self.summary()
        why = f" ({now.waiting[0].message if now.waiting else now.pause_reason})" if now.pause_reason else ""
        status = "asleep" if now.asleep else now.status
        return f"<Run {self.name}: {status}{why}, {counted(now.ticks, 'tick')}, {counted(now.decisions, 'decision')}>"

    def _repr_html_(self) -> str:
        now = self.summary()
        counts = f"{counted(now.ticks, 'tick')}, {counted(now.decisions, 'decision')}"
        facts = f"{'asleep' if now.asleep else now.status}, {counts}{spending(now.tokens, now.cost_usd)}"
        return card(f"Run {self.name}", facts, now.waiting)

    def summary(self) -> Summary:
        """The run's status, counts and holds, all read at the same moment."""
        return self._handle.summary()

    @property
    def name(self) -> str:
        return self._handle.name

    @property
    def uid(self) -> str:
        """What the ids of its requests, events and holds begin with."""
        return self._handle.uid

    @property
    def status(self) -> ShownStatus:
        return self.summary().status

    @property
    def ticks(self) -> int:
        return self._handle.header().ticks

    @property
    def decisions(self) -> int:
        return self._handle.header().decisions

    @property
    def world_revision(self) -> int:
        return self._handle.header().world_revision

    @property
    def digest(self) -> str:
        """A hash of the whole log. Two runs with the same events have the same digest."""
        return self._handle.header().digest

    @property
    def seconds(self) -> float:
        """The time from the first observation to the last event."""
        return self.summary().seconds

    @property
    def cost_usd(self) -> float:
        return self._handle.header().cost_usd

    @property
    def tokens(self) -> int:
        return self._handle.header().tokens

    @property
    def pause_reason(self) -> str | None:
        return self._handle.header().pause_reason or None

    @property
    def waiting(self) -> list[Waiting]:
        """The run's holds."""
        return self.summary().waiting

    @property
    def state(self) -> Any:
        """The world's state at the end of the log."""
        if self._state is None or self._state[0] != self._handle.header().position:
            projection = self._handle.reader().latest()
            self._state = projection.position, projection.state
        return self._state[1]

    def replay(self, at: int | None = None) -> Replay:
        """Work out the state again from the whole log, checking its digest. `at` stops at that world_revision."""
        require_type("at", at, Integral | None, "a world_revision, as a whole number")
        return Replay.of(self.name, self._handle.reader().replay(at))

    def events(self, *, after: str | None = None, follow: bool = False) -> Iterator[WorldEvent]:
        """The log, after the event with the id `after`. `follow` goes on while the run is being served."""
        require_type("after", after, str | None, "an event_id, as text")
        return self._handle.events(after=after, follow=follow)

    def trace(self, request_id: str) -> Trace:
        """One decision from end to end. The event_id of one of its events leads to it too."""
        require_type("request_id", request_id, str, "a request_id or an event_id, as text")
        return trace(self._handle.store, self._handle.header(), request_id)

    def table(self, name: tables.Name) -> Iterator[dict[str, Any]]:
        """The rows of `events`, `decisions`, `steps`, `metrics` or a solve's `points` and `front`, one at a time."""
        return tables.table(self._handle, name).records()

    def to_pandas(self, name: tables.Name = "events") -> "pandas.DataFrame":
        """One of the run's tables, as a data frame."""
        return tables.frame(self._handle, name)

    def send(self, agent: str, text: str, *, key: str | None = None) -> str:
        """Give an agent, or `all`, a message from outside. A `key` counts once. Returns the request_id."""
        return send_message(self._handle.writable(), agent, text, key=key)

    def inject(self, action: Action, *, actor_id: str = ids.OUTSIDE, key: str | None = None) -> str:
        """Apply an action from outside, without using an agent's turn. `key` and the result are as for `send`."""
        return inject_action(self._handle.writable(), action, actor_id=actor_id, key=key)

    def resume(
        self,
        *,
        accept_code: bool = False,
        limits: Limits | None = None,
        cache: CacheMode | None = None,
        workers: int = 1,
        pool: str | None = None,
        detach: bool = False,
        progress: bool = True,
    ) -> "Run":
        """Go on until the run ends, pauses or sleeps. If you give `limits`, they replace all the old ones."""
        loader.stop_if_importing()
        with watching(self._handle.load, shown=progress) as watcher:
            options = ResumeOptions(workers, pool, detach, self._handle.header().kind, watcher=watcher)
            resume_run(
                self._handle.writable(), options.but(accept_code=accept_code, limits=limits, cache=cache)
            )
        return self

    def fork(
        self,
        at_tick: int,
        *,
        name: str | None = None,
        policy_uri: Policy | None = None,
        seed: int | None = None,
        max_ticks: int | UnsetType | None = UNSET,
        world: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        workers: int = 1,
        pool: str | None = None,
        detach: bool = False,
        progress: bool = True,
    ) -> "Run":
        """Keep the first `at_tick` ticks and play on, as `resume` does. `world` has new values for its fields."""
        loader.stop_if_importing()
        changes = {"policy_uri": policy_uri, "seed": seed, "max_ticks": max_ticks, "world": world}
        with watching(self._handle.load, shown=progress) as watcher:
            options = ResumeOptions(workers, pool, detach, watcher=watcher)  # A mistake here leaves no fork.
            fork = create_fork(self._handle.writable(), at_tick, name=name, limits=limits, **changes)
            resume_run(fork, options)
        return Run(fork)

    def diff(self, other: "Run") -> Difference | None:
        """The first difference between this run and another, or None if they have the same events."""
        if not isinstance(other, Run):
            raise InvalidInput(
                "invalid_option", f"diff takes a Run, not {other!r:.60}. Get one with hortus.open."
            )
        return first_difference(self._handle, other._handle)

    def export(self, file: str | os.PathLike[str]) -> None:
        """Write the whole run to one file, for `hortus.load`, `hortus import` and `hortus replay --archive`."""
        require_type("file", file, str | os.PathLike, "a path")
        for omission in sharing.export(self._handle, Path(file)):
            warnings.warn(omission, stacklevel=2)

    def pause(self) -> None:
        """Start no new work, and wait for the calls in flight."""
        self._handle.writable().pause()

    def cancel(self) -> None:
        """End the run for good. Its log and evidence stay. `waiting` lists `once` calls with no result yet."""
        self._handle.writable().cancel()

    def answer(self, hold_id: str, decision: Decision) -> None:
        """Take the turn of an agent that a person plays. If the run is paused, `resume` then goes on."""
        self._handle.writable().decide(hold_id, decision)

    def approve(self, hold_id: str) -> None:
        """Let a call that waits for approval be made. If the run is paused, `resume` then goes on."""
        self._handle.writable().answer(hold_id, "approved")

    def deny(self, hold_id: str) -> None:
        """Refuse a call that waits for approval. Its agent sees a rejection."""
        self._handle.writable().answer(hold_id, "denied")

    def resolve(self, hold_id: str, outcome: Literal["done", "failed", "retry"], result: Any = None) -> None:
        """Answer a hold, such as that of a call in doubt. With `done`, `result` is what the call returned."""
        if outcome not in ("done", "failed", "retry") or (result is not None and outcome != "done"):
            raise InvalidInput(
                "invalid_answer", "Resolve a hold as done (with or without a result), failed or retry."
            )
        self._handle.writable().answer(hold_id, outcome, result)
