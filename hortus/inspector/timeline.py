"""Rebuilds a run's world at any tick. This runs the user's code, so call it only on the world thread."""

import time

from msgspec import Struct

from bus.connection.store import Store
from bus.storage import log
from bus.storage.headers import Header
from contracts.stored_spec import StoredSpec
from contracts.value_types import Unsupported
from hortus.inspector.pictures import Metrics, Picture, Readings, picture_of, readings_of
from workers.engine import snapshots
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.replay import catch_up, rules_of, ticks
from workers.usercode.loader import Loader, code_hash

MOST_SAMPLES = 128
_SAMPLING_S = 0.25  # Sampling stops after this long, so that a frame can use the world thread.
_MOST_OWN_SNAPSHOTS = 128


class Frame(Struct, frozen=True):
    """The world after `tick` ticks have ended, which is what agents see in that tick."""

    tick: int
    picture: Picture
    before: Picture | None
    metrics: Metrics


class Samples(Struct, frozen=True):
    """Metrics at every `stride`th tick. Until they are `complete`, each request returns more of them.

    failures: by tick, why it has no metrics.
    """

    ticks: list[int]
    metrics: list[Metrics]
    stride: int
    complete: bool
    failures: dict[int, str] = {}


class Timeline:
    """One run's frames and metrics. `load` must load only the pinned code, which is what wrote the snapshots."""

    def __init__(self, store: Store, uid: str, spec: StoredSpec, load: Loader) -> None:
        self.spec = spec
        self._store, self._uid, self._load = store, uid, load
        self._samples: dict[int, Readings] = {}
        self._own_snapshots: dict[int, bytes] = {}

    def frame(self, run: Header, tick: int) -> Frame:
        projection = self._at(run, rules_of(self.spec, self._load), max(tick - 1, 0))
        before = picture_of(projection.world, projection.state) if tick else None
        if tick:
            next(ticks(self._store, projection, run.length))
        world, state = projection.world, projection.state
        return Frame(tick, picture_of(world, state), before, readings_of(world, state).metrics)

    def samples(self, run: Header) -> Samples:
        rules = rules_of(self.spec, self._load)
        if not rules.overrides("metrics"):
            return Samples([], [], 1, complete=True)
        stride = 1 << (run.ticks // MOST_SAMPLES).bit_length()  # A run that grows keeps half of its samples.
        wanted = [*range(0, run.ticks, stride), run.ticks]
        self._samples = found = {tick: self._samples[tick] for tick in wanted if tick in self._samples}
        stop_at, projection = time.monotonic() + _SAMPLING_S, None
        for tick in [tick for tick in wanted if tick not in found]:
            projection = self._at(run, rules, tick, earlier=projection)
            found[tick] = readings_of(projection.world, projection.state)
            if time.monotonic() > stop_at:
                break
        sampled = sorted(found)
        failures = {tick: found[tick].failure for tick in sampled if found[tick].failure}
        return Samples(
            sampled, [found[tick].metrics for tick in sampled], stride, sampled == wanted, failures
        )

    def last_readings(self, run: Header) -> Readings:
        rules = rules_of(self.spec, self._load)
        if not (rules.overrides("metrics") and run.ticks):
            return Readings({})
        projection = self._at(run, rules, run.ticks)
        return readings_of(projection.world, projection.state)

    def _at(self, run: Header, rules: Rules, tick: int, *, earlier: Projection | None = None) -> Projection:
        """Returns the projection at a tick. It advances `earlier` instead if that is as close as a snapshot."""
        store, own, code = self._store, self._own_snapshots, code_hash(self.spec)
        length = log.length_after(store, run, ticks=tick)
        if earlier and length - earlier.runtime.length < snapshots.events_until_next(0):
            return catch_up(store, earlier, length)
        stored = log.snapshot(store, self._uid, until=length)
        if stored and (restored := snapshots.restore(stored, self._uid, self.spec, rules, code)):
            return catch_up(store, restored, length)
        # Changed code and older archives have no stored snapshots, so the first fold keeps some in memory.
        saved = own.get(max((at for at in own if at <= length), default=0), b"")
        restored = snapshots.restore(saved, self._uid, self.spec, rules, code) if saved else None
        projection = restored or Projection(self._uid, self.spec, rules)
        while True:
            apart = max(snapshots.events_until_next(len(saved)), run.length // _MOST_OWN_SNAPSHOTS)
            if (at := projection.runtime.length + apart) >= length:
                break
            try:
                saved = own[at] = snapshots.save(catch_up(store, projection, at), code)
            except Unsupported:
                break
        return catch_up(store, projection, length)
