"""The worker loop, one step at a time.

A step serves a round of runs: it takes entries for them all, handles each run's, and commits for them all. So
small runs share their round trips and the server's fsyncs, as the agents of one large run do.
"""

import random
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from bus import runs
from bus.commit_plan import Commit
from bus.connection.store import Stuck
from bus.queue import pools
from bus.queue.consumer import Consumer, Entry
from bus.queue.notifications import STEPS, Notification
from bus.storage import headers
from contracts.encoding import decode
from contracts.errors import DatabaseError, InvalidInput
from contracts.records import MESSAGES, Queue
from contracts.routes import ROUTES, TASK_RESULTS
from workers.loop import quarantine
from workers.loop.committer import Committer, Report, stamped
from workers.loop.failures import failed, unreadable
from workers.loop.reader import Batch, Reader
from workers.loop.scheduler import Scheduler
from workers.loop.served_run import ServedRun
from workers.loop.task import Handler, RunQueue
from workers.loop.threads import TaskRunner
from workers.loop.watchdog import Watchdog
from workers.usercode.deadline import Overdue, deadline
from workers.usercode.loader import Loader

# A round is as many runs as can be handled in this time, since each waits for the others.
_ROUND_S = 0.02
_MOST_RUNS = 16


class Worker:
    def __init__(
        self,
        consumer: Consumer,
        handlers: Mapping[Queue, Handler],
        *,
        load: Loader,
        runner: TaskRunner,
        report: Report = lambda *_: None,
        crash_dump: quarantine.CrashDump | None = None,
        watchdog: Watchdog | None = None,
        clock: Callable[[], float] = time.monotonic,
        jitter: Callable[[], float] = random.random,
    ) -> None:
        self.consumer = consumer
        self._handlers, self._clock, self._crash_dump = handlers, clock, crash_dump
        self._watchdog = watchdog or Watchdog()
        self._wakeups = SimpleQueue[None]()
        self._commit = Committer(consumer.store, report)
        self.tasks = Scheduler(
            consumer, handlers, self._commit, runner, clock=clock, jitter=jitter, wake_loop=self._wake
        )
        self.reader = Reader(consumer, handlers, self.tasks, load, clock)
        self._suspects = deque[Batch]()
        self._is_alone = False
        self._width = 1

    @property
    def is_draining(self) -> bool:
        return self.tasks.admission.is_draining

    def notify(self, notification: Notification | None) -> None:
        if notification is None or notification.queue == STEPS:
            self.tasks.steps.look_again()
        self.reader.notify(notification)
        self._wake()

    def drain(self) -> None:
        """Take no more work. A signal handler may call this."""
        self.tasks.admission.is_draining = True
        self._wake()

    def step(self) -> bool:
        """Commit the attempts that have ended, then serve one round. False if there was nothing to do."""
        freed = self.tasks.advance()
        for run, queue in freed:
            if run.header.limits.concurrency or run.header.status != "running":
                self.reader.notify(Notification(run.uid, queue))
        if self.is_draining:
            self.reader.abandon_ended()
            return bool(freed)
        if self._suspects or self._is_alone:
            return self._try_a_suspect() or bool(freed)
        if due := self.reader.due(self._width):
            self._serve(due)
        return bool(due or freed)

    def wait(self, timeout_s: float = 1) -> None:
        """Sleep until there may be something to do."""
        with suppress(Empty):
            self._wakeups.get(timeout=max(0, min(timeout_s, self.tasks.next_retry() - self._clock())))
            while True:
                self._wakeups.get_nowait()

    def leave(self) -> None:
        for uid in list(self.reader.served):
            self.tasks.abandon(uid)
            self.reader.leave(uid)

    def _wake(self) -> None:
        self._wakeups.put(None)

    def _serve(self, run_queues: Sequence[RunQueue]) -> None:
        try:
            batches = self.reader.take(run_queues)
            self._answer([batch for batch in batches if not self._set_aside_suspects(batch)])
        except Stuck as error:
            for uid, queue in run_queues:
                if len(run_queues) > 1:  # Served alone, only the run that is to blame gets stuck again.
                    self._serve([(uid, queue)])
                else:
                    self._commit.hold_stuck(uid, f"take from the {queue} queue", error)
        except DatabaseError as error:
            if error.code != "store_full":
                raise
            for uid, _ in run_queues:
                runs.stop(self.consumer.store, uid, "paused", "store_full")

    def _set_aside_suspects(self, batch: Batch) -> bool:
        """If the batch has any suspects, its other entries stay on the queue and come again afterwards."""
        suspects = [entry for entry in batch.entries if entry.deaths >= quarantine.DEATHS_BEFORE_SUSPICION]
        self._suspects += (batch._replace(entries=[entry]) for entry in suspects)
        return bool(suspects)

    def _try_a_suspect(self) -> bool:
        if self.tasks:
            return False
        if self._is_alone and self._crash_dump:
            self._crash_dump.stop_listening()
        self._is_alone = bool(self._suspects)
        if not self._suspects:
            self.reader.notify(None)
            return True
        run, queue, (entry,) = batch = self._suspects.popleft()
        header = headers.read(self.consumer.store, run.uid)
        if (
            header is None
            or not pools.is_needed(header, self.consumer.pool)
            or header.epoch != run.header.epoch
        ):
            return True
        run.header = header
        if self.consumer.strike(run.uid, queue, entry) > quarantine.DEATHS_ALONE:
            hold = quarantine.blame(
                header, queue, entry, self._crash_dump.of(header) if self._crash_dump else ""
            )
            self._commit(run, Commit(holds=[hold]).answering(queue, [entry]))
        else:
            if self._crash_dump:
                self._crash_dump.listen(header)
            self._answer([batch])
        return True

    def _answer(self, batches: Sequence[Batch]) -> None:
        began = self._clock()
        # Tasks start first, since their runs may be paused by the time that another run's world has answered.
        in_order = sorted(batches, key=lambda batch: batch.queue not in TASK_RESULTS)
        done = [each for each in map(self._handle, in_order) if each]
        if batches:
            each_s = (self._clock() - began) / len(batches)
            self._width = min(2 * self._width, int(_ROUND_S / max(each_s, _ROUND_S / _MOST_RUNS)) or 1)
        for (run, work), receipt in zip(done, self._commit.each(done), strict=True):
            if receipt.outcome == "moved":
                self.reader.notify(Notification(run.uid, work.queue))

    def _handle(self, batch: Batch) -> tuple[ServedRun, Commit] | None:
        run, queue, _ = batch
        decoded = self._decode(batch)
        entries = [entry for entry, _ in decoded]
        if not entries:
            return None
        began = self._clock()
        try:
            if queue in TASK_RESULTS:
                run.spec  # noqa: B018 (read here, so that the run's thread needs no connection)
                self.tasks.add(run, queue, [(entry, messages[0]) for entry, messages in decoded])
                return None
            timeout_s = run.header.limits.world_timeout_s
            with self._watchdog.watching(run.uid, timeout_s) as on_progress, deadline(timeout_s, on_progress):
                work = self._handlers[queue].handle(
                    run, [each for _, messages in decoded for each in messages]
                )
        except (Exception, SystemExit, Overdue) as error:
            run.drop_projection()
            # A store that is rolled back between two reads looks damaged, so look again before ending the run.
            if isinstance(error, DatabaseError) and error.code == "store_damaged" and not run.looked_damaged:
                run.looked_damaged = True
                self.reader.notify(Notification(run.uid, queue))
                return None
            work = failed(run.header, error)
        return run, stamped(work, self._clock() - began).answering(queue, entries)

    def _decode(self, batch: Batch) -> Sequence[tuple[Entry, list[Any]]]:
        """Each entry's messages. An entry that cannot be read becomes a dead letter."""
        takes, decoded = ROUTES[batch.queue].takes, []
        for entry in batch.entries:
            try:
                messages = [decode(line, MESSAGES) for line in entry.body.split(b"\n")]
                if not all(isinstance(message, takes) for message in messages):
                    raise InvalidInput(
                        "malformed_message", f"A message does not belong on the {batch.queue} queue."
                    )
                decoded.append((entry, messages))
            except InvalidInput as error:
                hold = unreadable(batch.run.uid, batch.queue, entry, error)
                self._commit(batch.run, Commit(holds=[hold]).answering(batch.queue, [entry]))
        return decoded
