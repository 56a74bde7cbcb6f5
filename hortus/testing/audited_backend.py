"""Wraps the test kit's backend. After each resume it warns of holds and audits the new events."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Raw

from bus import inputs
from bus.storage import evidence, headers, log
from bus.storage.headers import Header
from bus.storage.holds import read_holds
from bus.storage.specs import read_spec
from contracts import ids
from contracts.encoding import encode
from contracts.records import Called, Observed, Record, record_key
from contracts.stored_spec import StoredSpec
from hortus.runs.handle import Backend
from hortus.runs.options import ResumeOptions
from hortus.testing.audit import audit
from hortus.testing.recording import Recording, View
from workers.replay import rules_of
from workers.usercode.loader import Loader

_TURNS_PER_READ = 500  # fakeredis takes quadratic time to parse a long command.


class AuditedBackend:
    def __init__(self, backend: Backend, load: Loader, *, auditing: bool) -> None:
        self.store = backend.store
        self._backend, self._load, self._auditing = backend, load, auditing
        self._audited, self._snapshot = 0, b""

    def resume(self, uid: str, options: ResumeOptions) -> None:
        __tracebackhide__ = True
        known = headers.require(self.store, uid).warnings
        self._backend.resume(uid, options)
        run = headers.require(self.store, uid)
        for warning in (each for each in run.warnings if each not in known):
            warnings.warn(warning, stacklevel=3)
        for hold in read_holds(self.store, uid):
            if hold.stops_run:
                warnings.warn(f"The run is paused. {hold.message}\n{hold.traceback}".rstrip(), stacklevel=3)
        spec = read_spec(self.store, uid, run.generation)
        # After changed code is accepted, the log comes from two versions of the world and cannot be audited.
        if self._auditing and spec.world and not run.generation and run.length > self._audited:
            self._snapshot = audit(self._recording(run, spec), rules_of(spec, self._load))
            self._audited = run.length if self._snapshot else 0

    def _recording(self, run: Header, spec: StoredSpec) -> Recording:
        events = dict(log.events(self.store, run.uid, after=self._audited, until=run.length))
        turns = {event.request_id: length for length, event in events.items() if event.observed is not None}
        calls = self._inputs(run, {event.request_id for event in events.values()})
        views = defaultdict(list)
        for record in self._evidence(run, list(turns)):
            turn = record.turn
            if isinstance(record, Called):
                calls[turn.request_id] = record.call.action, record.call.arguments
            elif isinstance(record, Observed):
                seen = Raw(encode(record.observation.view))
                view = View(turn.actor_id, seen, turns[turn.request_id], record.withheld or ())
                views[turn.position.length].append(view)
        in_order = {at: sorted(taken, key=lambda view: view.length) for at, taken in views.items()}
        return Recording(run.uid, spec, self._audited, self._snapshot, list(events.values()), calls, in_order)

    def _evidence(self, run: Header, request_ids: list[str]) -> Iterator[Record]:
        for first in range(0, len(request_ids), _TURNS_PER_READ):
            some = request_ids[first : first + _TURNS_PER_READ]
            keys = (record_key(stage, request_id) for request_id in some for stage in (Observed, Called))
            yield from evidence.find(self.store, run.uid, keys).values()

    def _inputs(self, run: Header, request_ids: set[str]) -> dict[str, tuple[str, dict[str, Any]]]:
        prefix = ids.input_id(run.uid, 0).removesuffix("0")
        numbers = sorted(int(each.removeprefix(prefix)) for each in request_ids if each.startswith(prefix))
        if not numbers:
            return {}
        given = inputs.read(self.store, run.uid, after=numbers[0] - 1, until=numbers[-1])
        return {
            ids.input_id(run.uid, number): (each.action, each.arguments)
            for number, each in enumerate(given, numbers[0])
        }
