"""The handle on a run. It keeps nothing of its own: each answer comes from the store as it is now."""

import os
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus import inputs, log, members, queues, runs
from bus.header import ENDED, Header
from contracts import ids
from contracts.encoding import storable
from contracts.envelopes import Input
from contracts.errors import InvalidInput, alternatives
from contracts.log import Position
from contracts.messages import WorldEvent
from contracts.model import Model
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from contracts.world import Action, action_name
from hortus import pinning, reports, tables
from hortus.branching import forked_spec
from hortus.checking import checked_limits, users_mistakes
from hortus.diffing import Difference, first_difference
from hortus.driving import Driver
from hortus.progress import watching
from hortus.reports import Replay, Status, Summary, Waiting
from hortus.sites import Site
from hortus.tracing import Trace, trace
from hortus.watching import Serving
from workers import code, forking, settling
from workers.engine.builtins import SendMessage
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.projecting import project, project_until, replay, rules_of
from workers.resuming import Changes

if TYPE_CHECKING:
    import pandas

_POLL_S = 0.05


class ServingOptions(TypedDict, total=False):
    workers: int
    pool: str | None
    detach: bool
    progress: bool


def made_up_name(label: str) -> str:
    return f"{label[:40]}-{secrets.token_hex(3)}"


class Run:
    """A run, live or not. `hortus.run`, `hortus.open` and `hortus.testing.run` give one."""

    def __init__(self, site: Site, uid: str, load: code.Loader = code.load) -> None:
        self.uid = uid
        self.name = runs.require(site.store, uid).name
        self._site, self._store, self._load = site, site.store, load
        self._state: tuple[Position, Any] | None = None

    def __repr__(self) -> str:
        now = self.summary()
        why = f" ({now.waiting[0].message if now.waiting else now.pause_reason})" if now.pause_reason else ""
        status = "asleep" if now.asleep else now.status
        return f"<Run {self.name}: {status}{why}, {now.ticks} ticks, {now.decisions} decisions>"

    def summary(self) -> Summary:
        """The properties below, read at one moment."""
        return reports.summary(self._store, self._header())

    @property
    def status(self) -> Status:
        return self.summary().status

    @property
    def ticks(self) -> int:
        return self._header().ticks

    @property
    def decisions(self) -> int:
        return self._header().decisions

    @property
    def world_revision(self) -> int:
        return self._header().world_revision

    @property
    def digest(self) -> str:
        return self._header().digest

    @property
    def seconds(self) -> float:
        return self.summary().seconds

    @property
    def cost_usd(self) -> float:
        return self._header().cost_usd

    @property
    def tokens(self) -> int:
        return self._header().tokens

    @property
    def pause_reason(self) -> str | None:
        return self._header().pause_reason or None

    @property
    def waiting(self) -> list[Waiting]:
        """The run's holds."""
        return self.summary().waiting

    @property
    def state(self) -> Any:
        """The world's state at the end of the log."""
        if self._state is None or self._state[0] != self._header().position:
            spec = self._spec()
            with users_mistakes("The log cannot be folded."):
                if code.changed_files(spec):  # Its snapshots are the old code's.
                    projection = replay(self._store, self._header(), spec, self._rules(spec))
                else:
                    projection = project(self._store, self.uid, spec, self._rules(spec))
            self._state = projection.position, projection.state
        return self._state[1]

    def replay(self, at: int | None = None) -> Replay:
        """Fold the log from its start and check its digest, to its end or to the world_revision `at`."""
        spec, run = self._spec(), self._header()
        if at is not None and not 0 <= at <= run.world_revision:
            raise InvalidInput(
                "unknown_revision", f"{self.name} has the revisions 0 to {run.world_revision}, not {at}."
            )
        with users_mistakes("The log cannot be folded."):
            if at is None or at == run.world_revision:
                projection = replay(self._store, run, spec, self._rules(spec))
            else:
                projection = project_until(self._store, run, spec, self._rules(spec), world_revision=at)
        return Replay.of(self.name, projection)

    def events(self, *, after: str | None = None, follow: bool = False) -> Iterator[WorldEvent]:
        """The log, after the event with the id `after`. `follow` goes on while the run is being served."""
        length = 0 if after is None else ids.length_at(after)
        if length is None or (after and ids.uid_of(after) != self.uid) or length > self._header().length:
            raise InvalidInput("unknown_event", f"{self.name} has no event with the id {after}.")
        return self._events(length, follow=follow)

    def trace(self, request_id: str) -> Trace:
        """One decision from end to end. The event_id of one of its events leads to it too."""
        return trace(self._store, self._header(), request_id)

    def table(self, name: tables.Name) -> Iterator[dict[str, Any]]:
        """The rows of `events`, `decisions`, `metrics` or a solve's `points`, one at a time."""
        columns = tables.columns(name)
        return (dict(zip(columns, row, strict=True)) for row in self._rows(name))

    def to_pandas(self, name: tables.Name = "events") -> "pandas.DataFrame":
        try:
            import pandas
        except ImportError:
            raise InvalidInput(
                "missing_extra", "to_pandas needs pandas. Install it: pip install pandas"
            ) from None
        columns = tables.columns(name)
        return pandas.DataFrame(self._rows(name), columns=list(columns)).astype(columns)

    def send(self, agent: str, text: str, *, key: str | None = None) -> str:
        """Give an agent, or `all`, a message from outside. A `key` counts once. Returns the request_id."""
        self._require_actor(agent, ids.EVERYONE)
        return self.inject(SendMessage(to=agent, text=text), key=key)

    def inject(self, action: Action, *, actor_id: str = ids.OUTSIDE, key: str | None = None) -> str:
        """Put an action to the world from outside, as nobody's turn. Otherwise like `send`."""
        self._require_actor(actor_id, ids.OUTSIDE)
        spec = self._spec()
        name, known = action_name(type(action)), spec.schemas.keys() - spec.outside.keys()
        if not isinstance(action, Action) or name not in known:
            raise InvalidInput(
                "unknown_action", f"{action!r:.60} is no action of this world. {alternatives(name, known)}"
            )
        data = storable(action, type(action).__name__)
        try:
            msgspec.json.decode(data, type=type(action))
        except msgspec.ValidationError as error:
            raise InvalidInput("invalid_arguments", f"This {name} is not valid: {error}.") from None
        if key is not None:
            runs.require_valid_name(key)
        key = secrets.token_hex(16) if key is None else key
        given = Input(actor_id=actor_id, action=name, arguments=msgspec.json.decode(data))
        return inputs.record(self._store, self.uid, key, given)

    def resume(
        self,
        *,
        accept_code: bool = False,
        limits: Limits | None = None,
        workers: int = 1,
        pool: str | None = None,
        detach: bool = False,
        progress: bool = True,
    ) -> "Run":
        """Go on until the run ends, pauses or sleeps. `limits` replaces all of the run's."""
        code.stop_if_importing()
        with watching(self._load, shown=progress) as watcher:
            self._resume(Serving(workers, pool, detach, watcher), accept_code=accept_code, limits=limits)
        return self

    def fork(
        self,
        at_tick: int,
        *,
        name: str | None = None,
        policy_uri: str | Model | type[Model] | None = None,
        seed: int | None = None,
        max_ticks: int | UnsetType | None = UNSET,
        world: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        **serving: Unpack[ServingOptions],
    ) -> "Run":
        """Keep the first `at_tick` ticks and play on, as `resume` does. `world` has new values for its fields."""
        code.stop_if_importing()
        changes = {"policy_uri": policy_uri, "seed": seed, "max_ticks": max_ticks, "world": world}
        return self._branch(at_tick, name=name, limits=limits, **changes).resume(**serving)

    def diff(self, other: "Run") -> Difference | None:
        """Where this run and another part, or None if they have the same events."""
        return first_difference((self._store, self._header()), (other._store, other._header()))

    def export(self, file: str | os.PathLike[str]) -> None:
        """Write the whole run to one file, for `hortus import` and `hortus replay --archive`."""
        from hortus import archiving

        for left_out in archiving.export(self._store, self.uid, Path(file)):
            warnings.warn(
                f"{left_out} is not in the archive: it has changed, or seems to hold a secret.", stacklevel=2
            )

    def pause(self) -> None:
        """Start no new work, and wait for the calls in flight."""
        runs.stop(self._store, self.uid, "paused", "requested")
        while self._header().status == "paused":
            alive = {member.name for member in members.alive(self._store)}
            if not alive & queues.leaseholders(self._store, self.uid):
                return
            time.sleep(_POLL_S)

    def cancel(self) -> None:
        """End the run for good. Its log and evidence stay."""
        runs.stop(self._store, self.uid, "cancelled")

    def approve(self, hold_id: str) -> None:
        """Let a call that waits for approval be made. If the run is paused, `resume` then goes on."""
        self._settle(hold_id, "approved")

    def deny(self, hold_id: str) -> None:
        """Refuse a call that waits for approval. Its agent sees a rejection."""
        self._settle(hold_id, "denied")

    def resolve(self, hold_id: str, outcome: Literal["done", "failed", "retry"], result: Any = None) -> None:
        """Settle a call that is in doubt, or another hold. `result` is what a call that is `done` returned."""
        if outcome not in ("done", "failed", "retry") or (result is not None and outcome != "done"):
            raise InvalidInput(
                "invalid_answer", "Resolve a hold as done (with or without a result), failed or retry."
            )
        self._settle(hold_id, outcome, msgspec.json.decode(storable(result, "The result", canonical=True)))

    def _settle(self, hold_id: str, answer: settling.Answer, value: Any = None) -> None:
        if not isinstance(hold_id, str) or ids.uid_of(hold_id) != self.uid:
            raise settling.unknown_hold(f"{hold_id!s:.80}")
        settling.settle(self._store, hold_id, answer, value)

    def _branch(self, at_tick: int, *, name: str | None, limits: Limits | None, **changes: Any) -> "Run":
        parent, name = self._header(), made_up_name(self.name) if name is None else name
        runs.require_run_name(name)
        limits = checked_limits(limits or parent.limits)
        spec = forked_spec(parent, self._spec(), self._load, at_tick=at_tick, **changes)
        pinning.check_models(spec, limits)
        fork = forking.fork(self._store, parent, name, at_tick=at_tick, spec=spec, limits=limits)
        return Run(self._site, fork.uid, self._load)

    def _resume(
        self,
        serving: Serving,
        *,
        accept_code: bool,
        limits: Limits | None,
        spec: PinnedSpec | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        run, stored = self._header(), self._spec()
        trusted = replace(stored, needs_consent=False) if accept_code else stored
        driver = code.load(trusted, stored.driver) if stored.driver else None
        limits = limits and checked_limits(limits)
        if driver:
            settings = {**(settings or {}), **({"accept_code": "true"} if accept_code else {})}
            spec = pinning.with_driver(trusted, driver.changed(settings, self)) if settings else spec
        elif settings:
            raise InvalidInput(
                "unknown_key",
                f"{self.name} takes only limits, as in limits.usd=5, not {', '.join(settings)}.",
            )
        elif run.status in ENDED:
            if trusted != stored:
                runs.replace_spec(self._store, run, trusted)
            return
        elif accept_code and spec is None:
            spec = pinning.repin(stored, limits or run.limits)
        if spec is not None:
            spec = replace(spec, past=stored.past)
        pinning.check_models(stored, limits or run.limits)
        changes = Changes(spec if spec != stored else None, limits if limits != run.limits else None)
        self._site.resume(self.uid, changes, serving)

    def _driver(self) -> Driver | None:
        spec = self._spec()
        driver: Driver | None = (
            code.load(spec, spec.driver) if spec.driver and not spec.needs_consent else None
        )
        return driver

    def _header(self) -> Header:
        return runs.require(self._store, self.uid)

    def _spec(self) -> PinnedSpec:
        return runs.read_spec(self._store, self.uid, self._header().generation)

    def _rules(self, spec: PinnedSpec) -> Rules:
        return rules_of(spec, self._load)

    def _require_actor(self, actor_id: str, special: str) -> None:
        agents = self._spec().agents
        if kind := self._header().driver:
            raise InvalidInput("no_agents", f"{self.name} is a {kind}, and takes no input.")
        if actor_id != special and actor_id not in agents:
            raise InvalidInput(
                "unknown_agent", f"{self.name} has no agent {actor_id}. {alternatives(str(actor_id), agents)}"
            )

    def _events(self, length: int, *, follow: bool) -> Iterator[WorldEvent]:
        while True:
            run = self._header()
            for at, event in log.events(self._store, self.uid, after=length, until=run.length):
                yield event.published(self.uid, at)
            length = max(length, run.length)
            if not follow or run.status != "running":
                return
            if self.status == "interrupted" and self._header().length == length:
                return
            time.sleep(_POLL_S)

    def _rows(self, name: tables.Name) -> Iterator[tuple[Any, ...]]:
        run, spec = self._header(), self._spec()
        if name == "events":
            yield from tables.event_rows(self._store, run)
        elif name == "decisions":
            yield from tables.decision_rows(self._store, run, spec)
        elif name == "points":
            yield from tables.point_rows(self._store, run)
        else:
            with users_mistakes("The metrics cannot be worked out."):
                yield from tables.metric_rows(self._store, run, Projection(self.uid, spec, self._rules(spec)))
