"""Which queues to read next. Notifications say where work is, a slow sweep backs them up, and runs take turns."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from itertools import chain, filterfalse
from typing import NamedTuple

from bus.queue import pools
from bus.queue.consumer import Consumer, Delivery, Entry, TakeRequest
from bus.queue.notifications import Notification
from bus.storage import headers
from bus.storage.headers import Header
from contracts.records import Queue
from contracts.routes import TASK_RESULTS
from contracts.status import ENDED
from workers.loop.scheduler import Scheduler
from workers.loop.served_run import ServedRun
from workers.loop.task import RunQueue
from workers.usercode.loader import Loader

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
        tasks: Scheduler,
        load: Loader,
        clock: Callable[[], float],
    ) -> None:
        self.served: dict[str, ServedRun] = {}
        self.sweep_at = clock()
        self._consumer, self._queues, self._tasks = consumer, queues, tasks
        self._load, self._clock = load, clock
        self._notifications = deque[Notification | None]()
        self._due: dict[RunQueue, bool] = {}  # False if only a delivery is known to wait.
        self._crowded: dict[RunQueue, None] = {}  # These have tasks for which there was no room.
        self._deliveries: dict[RunQueue, Delivery] = {}
        self._last_used: dict[str, float] = {}
        self._outages = consumer.store.outages
        self._connected_at = clock()

    def notify(self, notification: Notification | None) -> None:
        """None asks for a sweep. Any thread may call this."""
        self._notifications.append(notification)

    def due(self, most: int) -> list[RunQueue]:
        """The queues of up to `most` runs whose turn it is, and for whose tasks there is room."""
        self._read_notifications()
        room, queues = self._room(), dict[str, Queue]()
        most = max(1, min(most, room // MOST_ENTRIES))
        for uid, queue in chain(filterfalse(self._tasks.is_full, self._crowded) if room else (), self._due):
            # Each take also reads the run's header. Two takes for one run could leave us with the older header.
            queues.setdefault(uid, queue)
            if len(queues) == most:
                break
        return list(queues.items())

    def take(self, run_queues: Sequence[RunQueue]) -> list[Batch]:
        consumer, room = self._consumer, self._room()
        rooms = {each: 0 if self._tasks.is_full(each) else room for each in run_queues}
        taken = {
            run_queue: delivery for run_queue in run_queues if (delivery := self._delivery_for(run_queue))
        }
        wanted = [
            TakeRequest(
                uid,
                queue,
                min(MOST_ENTRIES, rooms[uid, queue]) if queue in TASK_RESULTS else MOST_ENTRIES,
                self._tasks.entry_ids(uid, queue),
            )
            for uid, queue in run_queues
            if (uid, queue) not in taken
        ]
        if wanted:
            self._note_outages()
            # While the server was away nobody could renew, so the others get a whole lease to do it.
            expiry_counts = self._clock() - self._connected_at > consumer.lease_ms / 1000
            found = consumer.take(wanted, expiry_counts=expiry_counts)
            taken.update(zip((each[:2] for each in wanted), found, strict=True))
        return [batch for each in run_queues if (batch := self._receive(each, taken[each], rooms[each]))]

    def abandon_ended(self) -> None:
        for uid in filter(self._tasks.has, list(self.served)):
            self._abandon_if_ended(uid, headers.read(self._consumer.store, uid))

    def leave(self, uid: str) -> None:
        """Give up the lease and the caches, unless a task is still in flight."""
        if uid in self.served and not self._tasks.has(uid):
            del self.served[uid], self._last_used[uid]
            self._tasks.abandon(uid)
            self._consumer.release(uid)

    def _abandon_if_ended(self, uid: str, header: Header | None) -> None:
        """Most tasks of a run that has ended or was removed are not worth waiting for."""
        if header is None:
            self._tasks.abandon(uid)
        elif header.status in ENDED:
            if run := self.served.get(uid):
                run.header = header
            self._tasks.wind_down(uid)

    def _room(self) -> int:
        return max(0, self._consumer.max_tasks - len(self._tasks))

    def _note_outages(self) -> None:
        if (outages := self._consumer.store.outages) != self._outages:
            self._outages, self._connected_at, self.sweep_at = outages, self._clock(), self._clock()

    def _read_notifications(self) -> None:
        self._note_outages()
        while self._notifications:
            if (notification := self._notifications.popleft()) is None:
                self.sweep_at = self._clock()
                continue
            uid, name, delivery = notification
            for run_queue in ((uid, queue) for queue in self._queues if queue == name):
                self._due[run_queue] = self._due.get(run_queue, False) or delivery is None
                if delivery:
                    self._deliveries[run_queue] = delivery
        if self._clock() >= self.sweep_at:
            self._sweep()

    def _delivery_for(self, run_queue: RunQueue) -> Delivery | None:
        """The entry that came in a notification, unless more may be waiting or a take has already had it."""
        must_look, delivery = self._due.pop(run_queue, True), self._deliveries.pop(run_queue, None)
        run = self.served.get(run_queue[0])
        if must_look or not (run and delivery and delivery.header):
            return None
        return delivery if delivery.header.commits > run.header.commits else None

    def _receive(self, run_queue: RunQueue, taken: Delivery, room: int) -> Batch | None:
        (uid, queue), (header, more, entries) = run_queue, taken
        if queue in TASK_RESULTS and more and len(entries) >= room:
            if entries:  # It has had its turn.
                self._crowded.pop(run_queue, None)
            self._crowded[run_queue] = None
        else:
            self._crowded.pop(run_queue, None)
            if more:
                self._due[run_queue] = True
        run = self.served.get(uid)
        if header and (run or entries):
            if run is None or run.header.generation != header.generation:
                run = self.served[uid] = ServedRun(self._consumer.store, header, self._load)
            run.header = header
            if entries:
                self._last_used[uid], in_hand = self._clock(), self._tasks.entry_ids(*run_queue)
                return Batch(run, queue, [entry for entry in entries if entry.id not in in_hand])
        if not pools.is_needed(header, self._consumer.pool):
            self._abandon_if_ended(uid, header)
            self.leave(uid)
            pools.remove_run_if_idle(self._consumer.store, uid, self._consumer.pool)
        return None

    def _sweep(self) -> None:
        now = self._clock()
        self.sweep_at = now + SWEEP_S
        for uid in [uid for uid, used in self._last_used.items() if now - used > IDLE_S]:
            self.leave(uid)
        for uid in (*pools.runs_of(self._consumer.store, self._consumer.pool), *self.served):
            self._due.update({(uid, queue): True for queue in self._queues})
