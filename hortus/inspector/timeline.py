"""A run's world at any tick. All of it runs the user's code, so it belongs on the bench."""

import time

from msgspec import Struct

from bus import log
from bus.header import Header
from bus.store import Store
from contracts.pinned import PinnedSpec
from hortus.inspector.drawing import Picture, picture_of
from workers.code import Loader, code_hash
from workers.engine import snapshots
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.projecting import project_at, rules_of

MOST_SAMPLES = 128
_SAMPLING_S = 0.25  # Then a frame may have the bench.
_MOST_OWN_SNAPSHOTS = 128

Metrics = dict[str, float]


class Frame(Struct, frozen=True):
    """The world once `tick` ticks have ended, which is what agents see in that tick."""

    tick: int
    picture: Picture
    before: Picture | None
    metrics: Metrics


class Samples(Struct, frozen=True):
    """Metrics at every `stride`th tick. Until they are `complete`, asking again gives more."""

    ticks: list[int]
    metrics: list[Metrics]
    stride: int
    complete: bool


class Timeline:
    """`load` must run only the pinned code: a snapshot is then always of the code that reads it."""

    def __init__(self, store: Store, uid: str, spec: PinnedSpec, load: Loader) -> None:
        self.spec = spec
        self._store, self._uid, self._load = store, uid, load
        self._samples: dict[int, Metrics] = {}
        self._own_snapshots: dict[int, bytes] = {}

    def frame(self, run: Header, tick: int) -> Frame:
        projection = self._at(run, rules_of(self.spec, self._load), max(tick - 1, 0))
        before = picture_of(projection.world, projection.state) if tick else None
        events = log.events(self._store, self._uid, after=projection.ledger.length, until=run.length)
        while projection.ledger.tick < tick:
            projection.fold(next(events)[1])
        return Frame(tick, picture_of(projection.world, projection.state), before, _metrics(projection))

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
            found[tick] = _metrics(projection)
            if time.monotonic() > stop_at:
                break
        ticks = sorted(found)
        return Samples(ticks, [found[tick] for tick in ticks], stride, complete=ticks == wanted)

    def _at(self, run: Header, rules: Rules, tick: int, *, earlier: Projection | None = None) -> Projection:
        """`earlier` is moved on if it is as near as a snapshot can be expected to be."""
        length = log.length_after(self._store, run, ticks=tick)
        if earlier and length - earlier.ledger.length < snapshots.events_until_next(0):
            self._fold(earlier, until=length)
            return earlier
        if log.snapshot(self._store, self._uid, until=length):
            return project_at(self._store, self._uid, self.spec, rules, length=length)
        return self._without_stored_snapshots(run, rules, length)

    def _without_stored_snapshots(self, run: Header, rules: Rules, length: int) -> Projection:
        """What a fork or an import has copied comes with none, so the first fold leaves some in memory."""
        own, code = self._own_snapshots, code_hash(self.spec)
        saved = own.get(max((at for at in own if at <= length), default=0), b"")
        restored = snapshots.restore(saved, self._uid, self.spec, rules, code) if saved else None
        projection = restored or Projection(self._uid, self.spec, rules)
        while True:
            apart = max(snapshots.events_until_next(len(saved)), run.length // _MOST_OWN_SNAPSHOTS)
            self._fold(projection, until=min(projection.ledger.length + apart, length))
            if projection.ledger.length == length:
                return projection
            saved = own[projection.ledger.length] = snapshots.save(projection, code)

    def _fold(self, projection: Projection, *, until: int) -> None:
        for _, event in log.events(self._store, self._uid, after=projection.ledger.length, until=until):
            projection.fold(event)


def _metrics(projection: Projection) -> Metrics:
    return {str(name): float(value) for name, value in projection.world.metrics(projection.state).items()}
