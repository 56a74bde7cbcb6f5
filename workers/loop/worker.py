"""The loop itself, one step at a time.

A step serves a round of runs: it takes for them all, handles each, and commits for them all. So small runs
share their round trips and the server's syncs, as the agents of a large run do.
"""

import random
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from bus import runs
from bus.hints import Hint
from bus.plan import Commit
from bus.queues import SETTLED_BY, Consumer, Entry
from contracts.encoding import decode
from contracts.envelopes import MESSAGES, Queue
from contracts.errors import DatabaseError, InvalidInput
from workers.code import Loader
from workers.loop import quarantine
from workers.loop.attempting import Place
from workers.loop.calls import Calls
from workers.loop.committing import Committer, Done, Report, stamped
from workers.loop.deadline import Overdue, deadline
from workers.loop.duties import Duty
from workers.loop.failures import failed, unreadable
from workers.loop.lanes import Lanes
from workers.loop.reading import Batch, Reader

# A round is as many runs as can be handled in this time, since each waits for the others.
_ROUND_S = 0.02
_MOST_RUNS = 16


class Worker:
    def __init__(
        self,
        consumer: Consumer,
        duties: Mapping[Queue, Duty],
        *,
        load: Loader,
        lanes: Lanes,
        report: Report = lambda *_: None,
        last_words: quarantine.LastWords | None = None,
        clock: Callable[[], float] = time.monotonic,
        jitter: Callable[[], float] = random.random,
    ) -> None:
        self.consumer = consumer
        self._duties, self._clock, self._last_words = duties, clock, last_words
        self._bell = SimpleQueue[None]()
        self._commit = Committer(consumer.store, report)
        self.calls = Calls(consumer, self._commit, lanes, clock=clock, jitter=jitter, ring=self._ring)
        self.reader = Reader(consumer, duties, self.calls, load, clock)
        self._suspects = deque[Batch]()
        self._is_alone = False
        self._width = 1

    @property
    def is_draining(self) -> bool:
        return self.calls.gate.is_draining

    def notice(self, hint: Hint | None) -> None:
        self.reader.notice(hint)
        self._ring()

    def drain(self) -> None:
        """Take no more work. A signal handler may call this."""
        self.calls.gate.is_draining = True
        self._ring()

    def step(self) -> bool:
        """Commit the calls that have ended, then serve one round. False if there was nothing to do."""
        freed = self.calls.advance()
        for run, queue in freed:
            if run.header.limits.concurrency or run.header.status != "running":
                self.reader.notice((run.uid, queue))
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
            self._bell.get(timeout=max(0, min(timeout_s, self.calls.next_retry() - self._clock())))
            while True:
                self._bell.get_nowait()

    def leave(self) -> None:
        for uid in list(self.reader.served):
            self.calls.abandon(uid)
            self.reader.leave(uid)

    def _ring(self) -> None:
        self._bell.put(None)

    def _serve(self, places: Sequence[Place]) -> None:
        try:
            batches = self.reader.take(places)
            self._answer([batch for batch in batches if not self._set_aside_suspects(batch)])
        except DatabaseError as error:
            if error.code != "store_full":
                raise
            for uid, _ in places:
                runs.stop(self.consumer.store, uid, "paused", "store_full")

    def _set_aside_suspects(self, batch: Batch) -> bool:
        """If it has any, its other entries stay pending, and come again afterwards."""
        suspects = [entry for entry in batch.entries if entry.deaths >= quarantine.DEATHS_BEFORE_SUSPICION]
        self._suspects += (batch._replace(entries=[entry]) for entry in suspects)
        return bool(suspects)

    def _try_a_suspect(self) -> bool:
        if self.calls:
            return False
        if self._is_alone and self._last_words:
            self._last_words.stop_listening()
        self._is_alone = bool(self._suspects)
        if not self._suspects:
            self.reader.notice(None)
            return True
        run, queue, (entry,) = batch = self._suspects.popleft()
        header = runs.read(self.consumer.store, run.uid)
        if header is None or not runs.needs(header, self.consumer.pool) or header.epoch != run.header.epoch:
            return True
        run.header = header
        if self.consumer.strike(run.uid, queue, entry) > quarantine.DEATHS_ALONE:
            hold = quarantine.blame(
                header, queue, entry, self._last_words.of(header) if self._last_words else ""
            )
            self._commit(Done(run, Commit(holds=[hold]), queue, [entry]))
        else:
            if self._last_words:
                self._last_words.listen(header)
            self._answer([batch])
        return True

    def _answer(self, batches: Sequence[Batch]) -> None:
        began = self._clock()
        # Slow calls start first: their runs may be paused by the time that another's world has answered.
        in_order = sorted(batches, key=lambda batch: batch.queue not in SETTLED_BY)
        done = [each for each in map(self._handle, in_order) if each]
        if batches:
            each_s = (self._clock() - began) / len(batches)
            self._width = min(2 * self._width, int(_ROUND_S / max(each_s, _ROUND_S / _MOST_RUNS)) or 1)
        for (run, _, queue, _), receipt in zip(done, self._commit(*done), strict=True):
            if receipt.outcome == "moved":
                self.reader.notice((run.uid, queue))

    def _handle(self, batch: Batch) -> Done | None:
        run, queue, _ = batch
        duty, letters = self._duties[queue], self._open(batch)
        entries = [entry for entry, _ in letters]
        if not entries:
            return None
        began = self._clock()
        try:
            if queue in SETTLED_BY:
                run.spec  # noqa: B018 (read here, so that lanes need no connection)
                self.calls.begin(run, queue, duty, [(entry, messages[0]) for entry, messages in letters])
                return None
            with deadline(run.header.limits.world_timeout_s):
                work = duty.handler(run, [message for _, messages in letters for message in messages])
        except (Exception, SystemExit, Overdue) as error:
            run.drop_projection()
            # A store that is rolled back between two reads looks damaged, so look again before ending the run.
            if isinstance(error, DatabaseError) and error.code == "store_damaged" and not run.looked_damaged:
                run.looked_damaged = True
                self.reader.notice((run.uid, queue))
                return None
            work = failed(run.header, error)
        return Done(run, stamped(work, self._clock() - began), queue, entries)

    def _open(self, batch: Batch) -> Sequence[tuple[Entry, list[Any]]]:
        """Each entry's messages. An entry that cannot be read becomes a dead letter."""
        takes, letters = self._duties[batch.queue].takes, []
        for entry in batch.entries:
            try:
                messages = [decode(line, MESSAGES) for line in entry.body.split(b"\n")]
                if not all(isinstance(message, takes) for message in messages):
                    raise InvalidInput(
                        "malformed_message", f"A message does not belong on the {batch.queue} queue."
                    )
                letters.append((entry, messages))
            except InvalidInput as error:
                hold = unreadable(batch.run.uid, batch.queue, entry, error)
                self._commit(Done(batch.run, Commit(holds=[hold]), batch.queue, [entry]))
        return letters
