"""A sealer that may start at any moment, and may stall, lose a reply, die or be rolled back at each of its own."""

from contextlib import suppress
from unittest.mock import patch

from bus import sealing
from tests.simulation.faults import rollback
from tests.simulation.process import Crash, LostReply, Wire

_MOST_AT_ONCE = 2


class Sealer:
    def __init__(self, simulation):
        self._simulation, self._rng = simulation, simulation.rng
        self._store, self._at_work = Wire(simulation.store, self._moment), 0
        self._segment_bytes = self._rng.choice([1, 3_000, 100_000])

    def maybe_seal(self):
        if self._at_work == _MOST_AT_ONCE or self._rng.random() > 0.05:
            return
        self._simulation.note("a sealer starts")
        self._at_work += 1
        sizes = {"SEGMENT_BYTES": self._segment_bytes, "SMALLEST_LIVE_BYTES": 1, "_PAGES_PER_READ": 3}
        try:
            with patch.multiple(sealing, **sizes), suppress(Crash, sealing.Overtaken):
                while sealing.seal(self._store, self._store.files, self._simulation.header()):
                    pass
        finally:
            self._at_work -= 1

    def _moment(self, moment):
        simulation, weather, draw = self._simulation, self._simulation.weather, self._rng.random()
        if not weather.is_stormy:
            return
        if draw < 0.02:
            raise Crash
        if draw < 0.04:
            raise LostReply
        if draw < 0.08:
            simulation.let_others_run()
        elif draw < 0.09 and rollback in weather.faults and rollback(simulation, None):
            weather.fired["rollback"] += 1
