"""Which queues to read next. Hints say where work is, a slow sweep backs them, and runs take turns."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import NamedTuple

from bus import runs
from bus.header import ENDED
from bus.hints import Hint, Parcel
from bus.queues import SETTLED_BY, Consumer, Entry, Taken, Wanted
from contracts.envelopes import Queue
from workers.code import Loader
from workers.loop.attempting import Place
from workers.loop.calls import Calls
from workers.served import ServedRun

SWEEP_S = 2
IDLE_S = 60
MOST_ENTRIES = 256


class Batch(NamedTuple):
    run: ServedRun
    queue: Queue
    entries: list[Entry]


class Reader:
    """`served` has the runs on which this worker holds a lease."""

    def __init__(
        self,
        consumer: Consumer,
        queues: Collection[Queue],
        calls: Calls,
        load: Loader,
        clock: Callable[[], float],
    ) -> None:
        self.served: dict[str, ServedRun] = {}
        self.sweep_at = clock()
        self._consumer, self._queues, self._calls = consumer, queues, calls
        self._load, self._clock = load, clock
        self._hints = deque[Hint | None]()
        self._due: dict[Place, bool] = {}  # False if a parcel is all that is known to wait.
        self._parked: dict[Place, None] = {}  # They have calls for which there was no room.
        self._parcels: dict[Place, Taken] = {}
        self._last_used: dict[str, float] = {}
        self._outages = consumer.store.outages
        self._connected_at = clock()

    def notice(self, hint: Hint | None) -> None:
        """None asks for a sweep. Any thread may call this."""
        self._hints.append(hint)

    def due(self, most: int) -> list[Place]:
        """The queues of up to `most` runs whose turn it is, and for whose calls there is room."""
        self._read_hints()
        room, queues = self._room(), dict[str, Queue]()
        most = max(1, min(most, room // MOST_ENTRIES))
        for uid, queue in chain(self._parked if room else (), self._due):
            queues.setdefault(uid, queue)  # One of each run, or an older header could follow a newer one.
            if len(queues) == most:
                break
        return list(queues.items())

    def take(self, places: Sequence[Place]) -> list[Batch]:
        consumer, room = self._consumer, self._room()
        taken = {place: parcel for place in places if (parcel := self._parcel_for(place))}
        wanted = [
            Wanted(
                uid,
                queue,
                min(MOST_ENTRIES, room) if queue in SETTLED_BY else MOST_ENTRIES,
                len(self._calls.entry_ids(uid, queue)),
            )
            for uid, queue in places
            if (uid, queue) not in taken
        ]
        if wanted:
            self._note_outages()
            # While the server was away nobody could renew, so the others get a whole lease to do it.
            expiry_counts = self._clock() - self._connected_at > consumer.lease_ms / 1000
            found = consumer.take(wanted, expiry_counts=expiry_counts)
            taken.update(zip((each[:2] for each in wanted), found, strict=True))
        return [batch for place in places if (batch := self._receive(place, taken[place], room))]

    def abandon_ended(self) -> None:
        """Calls of a run that was cancelled or removed are not worth waiting for."""
        for uid in filter(self._calls.has, list(self.served)):
            header = runs.read(self._consumer.store, uid)
            if header is None or header.status in ENDED:
                self._calls.abandon(uid)

    def leave(self, uid: str) -> None:
        """Give up the lease and the caches, unless a call is still in flight."""
        if uid in self.served and not self._calls.has(uid):
            del self.served[uid], self._last_used[uid]
            self._calls.abandon(uid)
            self._consumer.release(uid)

    def _room(self) -> int:
        return max(0, self._consumer.most_calls - len(self._calls))

    def _note_outages(self) -> None:
        if (outages := self._consumer.store.outages) != self._outages:
            self._outages, self._connected_at, self.sweep_at = outages, self._clock(), self._clock()

    def _read_hints(self) -> None:
        self._note_outages()
        while self._hints:
            if (hint := self._hints.popleft()) is None:
                self.sweep_at = self._clock()
                continue
            for place in ((hint[0], queue) for queue in self._queues if queue == hint[1]):
                self._due[place] = self._due.get(place, False) or not isinstance(hint, Parcel)
                if isinstance(hint, Parcel):
                    self._parcels[place] = hint.taken
        if self._clock() >= self.sweep_at:
            self._sweep()

    def _parcel_for(self, place: Place) -> Taken | None:
        """If that is all that waits. A take may have overtaken it, and its entry is then done."""
        must_look, parcel = self._due.pop(place, True), self._parcels.pop(place, None)
        run = self.served.get(place[0])
        if must_look or not (run and parcel and parcel.header):
            return None
        return parcel if parcel.header.commits > run.header.commits else None

    def _receive(self, place: Place, taken: Taken, room: int) -> Batch | None:
        (uid, queue), (header, more, entries) = place, taken
        if queue in SETTLED_BY and more and len(entries) >= room:
            if entries:  # It has had its turn.
                self._parked.pop(place, None)
            self._parked[place] = None
        else:
            self._parked.pop(place, None)
            if more:
                self._due[place] = True
        run = self.served.get(uid)
        if header and (run or entries):
            if run is None or run.header.generation != header.generation:
                run = self.served[uid] = ServedRun(self._consumer.store, header, self._load)
            run.header = header
            if entries:
                self._last_used[uid], in_hand = self._clock(), self._calls.entry_ids(*place)
                return Batch(run, queue, [entry for entry in entries if entry.id not in in_hand])
        if not runs.needs(header, self._consumer.pool):
            if header is None or header.status in ENDED:
                self._calls.abandon(uid)
            self.leave(uid)
            runs.unlist_if_idle(self._consumer.store, uid, self._consumer.pool)
        return None

    def _sweep(self) -> None:
        now = self._clock()
        self.sweep_at = now + SWEEP_S
        for uid in [uid for uid, used in self._last_used.items() if now - used > IDLE_S]:
            self.leave(uid)
        for uid in (*runs.enlisted(self._consumer.store, self._consumer.pool), *self.served):
            self._due.update({(uid, queue): True for queue in self._queues})
