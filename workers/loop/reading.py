"""Which queue to read next. Hints say where work is, a slow sweep backs them, and runs take turns."""

from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from bus import runs
from bus.header import ENDED
from bus.hints import Hint, Parcel
from bus.queues import SETTLED_BY, Consumer, Entry, Taken
from contracts.envelopes import Queue
from workers.code import Loader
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
        self._due: dict[tuple[str, Queue], bool] = {}  # False if a parcel is all that is known to wait.
        self._parked: dict[tuple[str, Queue], None] = {}  # They have calls for which there was no room.
        self._parcels: dict[tuple[str, str], Taken] = {}
        self._last_used: dict[str, float] = {}
        self._outages = consumer.store.outages
        self._connected_at = clock()

    def notice(self, hint: Hint | None) -> None:
        """None asks for a sweep. Any thread may call this."""
        self._hints.append(hint)

    def next_due(self) -> tuple[str, Queue] | None:
        store = self._consumer.store
        if store.outages != self._outages:
            self._outages, self._connected_at, self.sweep_at = store.outages, self._clock(), self._clock()
        while self._hints:
            if (hint := self._hints.popleft()) is None:
                self.sweep_at = self._clock()
                continue
            if isinstance(hint, Parcel):
                self._parcels[hint.uid, hint.queue] = hint.taken
            for place in ((hint[0], queue) for queue in self._queues if queue == hint[1]):
                self._due[place] = self._due.get(place, False) or not isinstance(hint, Parcel)
        if self._clock() >= self.sweep_at:
            self._sweep()
        return next(iter(self._parked if self._parked and self._room() else self._due), None)

    def take(self, uid: str, queue: Queue) -> Batch | None:
        consumer, in_hand = self._consumer, self._calls.entry_ids(uid, queue)
        must_look, parcel = self._due.pop((uid, queue), True), self._parcels.pop((uid, queue), None)
        if parcel and not must_look and self._is_news(uid, parcel):
            header, more, entries = parcel
        else:
            header, more, entries = consumer.take(
                uid,
                queue,
                most=min(MOST_ENTRIES, self._room()) if queue in SETTLED_BY else MOST_ENTRIES,
                in_hand=len(in_hand),
                # While the server was away nobody could renew, so the others get a whole lease to do it.
                expiry_counts=self._clock() - self._connected_at > consumer.lease_ms / 1000,
            )
        if queue in SETTLED_BY and more and len(entries) >= self._room():
            if entries:  # It has had its turn.
                self._parked.pop((uid, queue), None)
            self._parked[uid, queue] = None
        else:
            self._parked.pop((uid, queue), None)
            if more:
                self._due[uid, queue] = True
        if header and (run := self.served.get(uid)):
            if run.header.generation != header.generation:
                run = self.served[uid] = ServedRun(consumer.store, header, self._load)
            run.header = header
        if header and entries:
            if uid not in self.served:
                self.served[uid] = ServedRun(consumer.store, header, self._load)
            self._last_used[uid] = self._clock()
            return Batch(self.served[uid], queue, [entry for entry in entries if entry.id not in in_hand])
        if not runs.needs(header, consumer.pool):
            if header is None or header.status in ENDED:
                self._calls.abandon(uid)
            self.leave(uid)
            runs.unlist_if_idle(consumer.store, uid, consumer.pool)
        return None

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

    def _is_news(self, uid: str, parcel: Taken) -> bool:
        """A take may have overtaken the parcel, and its entry is then done."""
        run = self.served.get(uid)
        return run is not None and parcel.header is not None and parcel.header.commits > run.header.commits

    def _sweep(self) -> None:
        now = self._clock()
        self.sweep_at = now + SWEEP_S
        for uid in [uid for uid, used in self._last_used.items() if now - used > IDLE_S]:
            self.leave(uid)
        for uid in (*runs.enlisted(self._consumer.store, self._consumer.pool), *self.served):
            self._due.update({(uid, queue): True for queue in self._queues})
