"""Slow calls: many in flight, each committed when it ends, and tried again while its service is away.

A call stays in hand, with its claim, from its first attempt to its last. Each attempt is recorded before
the next begins, so whoever takes the call over goes on from there.
"""

import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from bus import evidence
from bus.commit import Receipt
from bus.plan import Commit
from bus.queues import SETTLED_BY, Consumer, Entry
from contracts.envelopes import Attempted, Queue, Record, record_key
from workers.loop.attempting import Call, Ended, Place, attempt, work_of
from workers.loop.committing import Committer, Done
from workers.loop.duties import Duty, Errand
from workers.loop.failures import blocked
from workers.loop.gate import Gate
from workers.loop.lanes import Lanes
from workers.loop.pacing import spent_budget
from workers.served import ServedRun

_GRACE_S = 2


class _Settlement(NamedTuple):
    """One run's attempts that have ended. `unsettled` has the calls that go on, by their attempts' keys."""

    done: Done
    over: list[Call]
    unsettled: dict[str, Call]


class Calls:
    def __init__(
        self,
        consumer: Consumer,
        commit: Committer,
        lanes: Lanes,
        *,
        clock: Callable[[], float],
        jitter: Callable[[], float],
        ring: Callable[[], None],
    ) -> None:
        self.gate = Gate(consumer, clock)
        self._store, self._commit, self._lanes = consumer.store, commit, lanes
        self._clock, self._jitter, self._ring = clock, jitter, ring
        self._in_hand: dict[Place, dict[bytes, Call]] = {}
        self._waiting: list[Call] = []
        self._ended = deque[Ended]()
        self._late = deque[Done]()
        self._freed: dict[Place, ServedRun] = {}
        self._next_inspection = 0.0

    def __len__(self) -> int:
        return sum(map(len, self._in_hand.values()))

    def has(self, uid: str) -> bool:
        return any((uid, queue) in self._in_hand for queue in SETTLED_BY)

    def entry_ids(self, uid: str, queue: Queue) -> Collection[bytes]:
        return self._in_hand.get((uid, queue), {}).keys()

    def next_retry(self) -> float:
        return min(map(self.gate.start_time, self._waiting), default=inf)

    def begin(self, run: ServedRun, queue: Queue, duty: Duty, asked: Sequence[tuple[Entry, Record]]) -> None:
        """Take the calls in hand, but for those with a result already, which is passed on again."""
        if settled := [(entry, message) for entry, message in asked if entry.result_page]:
            pages = {
                record_key(SETTLED_BY[queue], asker.turn.request_id): entry.result_page
                for entry, asker in settled
            }
            firsts = list(evidence.fetch(self._store, run.uid, pages).values())
            self._commit(Done(run, Commit(repeats=firsts), queue, [entry for entry, _ in settled]))
        place, token, deliver_late = (
            (run.uid, queue),
            secrets.token_hex(4),
            partial(self._deliver_late, run, queue),
        )
        calls = []
        for entry, message in asked:
            if not entry.result_page:
                earlier = (
                    evidence.attempts(self._store, *place, message.turn.request_id)
                    if entry.has_attempts
                    else []
                )
                calls.append(
                    Call(Errand(run, queue, message, earlier, token, deliver_late), entry, duty, place)
                )
        if calls:
            self._in_hand.setdefault(place, {}).update({call.entry.id: call for call in calls})
            self._start(calls, just_taken=True)

    def advance(self) -> list[tuple[ServedRun, Queue]]:
        """Commit the attempts that have ended and start those that are due. Gives where calls left the hand."""
        if self._ended:
            self._settle([self._ended.popleft() for _ in range(len(self._ended))])
        while self._late:
            self._commit(self._late.popleft())
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            self._start(list(filter(self._is_in_hand, waiting)), just_taken=False)
        self._hold_blocked_lanes()
        freed, self._freed = self._freed, {}
        return [(run, queue) for (_, queue), run in freed.items()]

    def abandon(self, uid: str) -> None:
        for queue in SETTLED_BY:
            self._in_hand.pop((uid, queue), None)
            self.gate.throttles.pop((uid, queue), None)
        self._lanes.close(uid)

    def _start(self, calls: Sequence[Call], *, just_taken: bool) -> None:
        """Start those of the calls that may start now. One that is dropped stays pending, for the next take."""
        jobs = defaultdict(list)
        for call in calls:
            run, verdict = call.errand.run, self.gate.verdict(call, just_taken=just_taken)
            if verdict == "wait":
                self._waiting.append(call)
            elif verdict == "drop":
                self._drop(call)
            elif call.errand.queue == "model" and (hold := spent_budget(run.header)):
                self._commit(Done(run, Commit(holds=[hold]), "model"))
                run.header = replace(run.header, status="paused")
                self._drop(call)
            else:
                self.gate.throttles[call.place].running += 1
                jobs[run.uid].append(partial(self._attempt, call))
        for uid, batch in jobs.items():
            self._lanes.start(uid, batch)

    async def _attempt(self, call: Call) -> None:
        """The only method that runs in a lane. The call may have waited long there, behind some that block."""
        began = self._clock()
        outcome = await attempt(call, self._clock) if self.gate.is_wanted(call) else None
        self._ended.append(Ended(call, outcome, began, self._clock()))
        self._ring()

    def _deliver_late(self, run: ServedRun, queue: Queue, result: Record) -> None:
        self._late.append(Done(run, Commit([replace(result, at=round(time.time(), 4))]), queue))
        self._ring()

    def _settle(self, attempts: Sequence[Ended]) -> None:
        by_run = defaultdict(list)
        for ended in attempts:
            if self._is_in_hand(ended.call):
                by_run[ended.call.errand.run, ended.call.errand.queue].append(ended)
        settlements = [self._settlement(run, queue, own) for (run, queue), own in by_run.items()]
        receipts = self._commit(*(settlement.done for settlement in settlements))
        for settlement, receipt in zip(settlements, receipts, strict=True):
            self._go_on(settlement, receipt)

    def _settlement(self, run: ServedRun, queue: Queue, attempts: Sequence[Ended]) -> _Settlement:
        work, throttle = Commit(), self.gate.throttles[run.uid, queue]
        at, now = round(time.time(), 4), self._clock()
        over, unsettled = [], {}
        for ended in attempts:
            call, own = ended.call, work_of(ended, throttle, now=now, jitter=self._jitter)
            duration_ms = round(1000 * (ended.ended - ended.began), 3)
            work.messages += [replace(record, at=at, duration_ms=duration_ms) for record in own.messages]
            work.holds += own.holds
            work.texts += own.texts
            if not own.messages and not own.holds:
                self._drop(call)
            elif not own.holds and isinstance(own.messages[-1], Attempted):
                unsettled[own.messages[-1].key] = call
                work.kept.append(call.entry)
            else:
                over.append(call)
        return _Settlement(Done(run, work, queue, [call.entry for call in over]), over, unsettled)

    def _go_on(self, settlement: _Settlement, receipt: Receipt) -> None:
        """Only an attempt that is on record counts, and if another worker's came first, that one."""
        _, over, unsettled = settlement
        for record in (*receipt.recorded, *receipt.repeated) if unsettled else ():
            if isinstance(record, Attempted) and record.key in unsettled:
                self._waiting.append(call := unsettled.pop(record.key))
                call.errand.attempts.append(record)
                call.has_slot = False
        for call in (*over, *unsettled.values()):
            self._drop(call)

    def _hold_blocked_lanes(self) -> None:
        """A call that blocks its thread cannot be timed out from within."""
        now = self._clock()
        if now < self._next_inspection:
            return
        self._next_inspection = now + 1
        for call in [call for calls in self._in_hand.values() for call in calls.values()]:
            run, queue, timeout_s = call.errand.run, call.errand.queue, call.allowed_s
            if now - (call.began or now) > timeout_s + _GRACE_S and self._is_in_hand(call):
                hold = blocked(
                    run.header, call.errand.message.turn.request_id, timeout_s, self._lanes.stack(run.uid)
                )
                self._commit(Done(run, Commit(holds=[hold]), queue, [call.entry]))
                self._drop(call)
                self.abandon(run.uid)

    def _is_in_hand(self, call: Call) -> bool:
        return self._in_hand.get(call.place, {}).get(call.entry.id) is call

    def _drop(self, call: Call) -> None:
        place = call.place
        self._freed[place] = call.errand.run
        del self._in_hand[place][call.entry.id]
        if not self._in_hand[place]:
            del self._in_hand[place]
