"""Slow calls: many in flight, each committed when it ends, and tried again while its service is away.

A call stays in hand, with its claim, from its first attempt to its last. Each attempt is recorded before
the next begins, so whoever takes the call over goes on from there.
"""

import asyncio
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, NamedTuple

from msgspec.structs import replace

from bus import evidence, runs
from bus.plan import Commit
from bus.queues import SETTLED_BY, Consumer, Entry
from contracts.envelopes import STARTED, Attempted, Queue, Record, record_key
from contracts.errors import ModelTimeout
from workers.loop.committing import Committer
from workers.loop.duties import Duty, Errand, untimed
from workers.loop.failures import RETRIED, blocked, classified, failed
from workers.loop.lanes import Lanes
from workers.loop.pacing import Setbacks, Throttle, spent_budget
from workers.served import ServedRun

_GRACE_S = 2
_REPLICA_RETRY_S = 0.5

Place = tuple[str, Queue]


@dataclass(eq=False)
class Call:
    """`began` is set while an attempt runs. Until then the call waits, at least until `start_at`."""

    errand: Errand[Any]
    entry: Entry
    duty: Duty
    start_at: float = -inf
    has_slot: bool = False
    began: float | None = None
    allowed_s: float = inf
    setbacks: Setbacks = field(default_factory=Setbacks)

    @property
    def place(self) -> Place:
        return self.errand.run.uid, self.errand.queue

    @property
    def has_promised(self) -> bool:
        """Whether its intent is on record, so that stopping now would leave it in doubt for nothing."""
        last = self.errand.attempts[-1:]
        return bool(last) and (last[0].verdict, last[0].token) == (STARTED, self.errand.token)


class _Ended(NamedTuple):
    """`outcome` is None for an attempt that never began."""

    call: Call
    outcome: Commit | BaseException | None
    began: float
    ended: float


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
        self.is_draining = False
        self._consumer, self._commit, self._lanes = consumer, commit, lanes
        self._clock, self._jitter, self._ring = clock, jitter, ring
        self._in_hand: dict[Place, dict[bytes, Call]] = {}
        self._throttles = defaultdict[Place, Throttle](Throttle)
        self._waiting: list[Call] = []
        self._ended = deque[_Ended]()
        self._late = deque[tuple[ServedRun, Queue, Record]]()
        self._freed: dict[Place, ServedRun] = {}
        self._next_inspection = 0.0

    def __len__(self) -> int:
        return sum(map(len, self._in_hand.values()))

    def has(self, uid: str) -> bool:
        return any((uid, queue) in self._in_hand for queue in SETTLED_BY)

    def entry_ids(self, uid: str, queue: Queue) -> Collection[bytes]:
        return self._in_hand.get((uid, queue), {}).keys()

    def next_retry(self) -> float:
        return min(map(self._start_time, self._waiting), default=inf)

    def begin(self, run: ServedRun, queue: Queue, duty: Duty, asked: Sequence[tuple[Entry, Record]]) -> None:
        """Take the calls in hand, but for those with a result already, which is passed on again."""
        store, token = self._consumer.store, secrets.token_hex(4)
        if settled := [(entry, message) for entry, message in asked if entry.result_page]:
            pages = {
                record_key(SETTLED_BY[queue], asker.turn.request_id): entry.result_page
                for entry, asker in settled
            }
            firsts = evidence.fetch(store, run.uid, pages)
            self._commit(run, Commit(repeats=list(firsts.values())), queue, [entry for entry, _ in settled])
        calls, deliver_late = [], partial(self._deliver_late, run, queue)
        for entry, message in asked:
            if not entry.result_page:
                earlier = (
                    evidence.attempts(store, run.uid, queue, message.turn.request_id)
                    if entry.has_attempts
                    else []
                )
                calls.append(Call(Errand(run, queue, message, earlier, token, deliver_late), entry, duty))
        if calls:
            self._in_hand.setdefault((run.uid, queue), {}).update({call.entry.id: call for call in calls})
            self._start(calls, just_taken=True)

    def advance(self) -> list[tuple[ServedRun, Queue]]:
        """Commit the attempts that have ended and start those that are due. Gives where calls left the hand."""
        by_run = defaultdict(list)
        for ended in (self._ended.popleft() for _ in range(len(self._ended))):
            if self._is_in_hand(ended.call):
                by_run[ended.call.errand.run, ended.call.errand.queue].append(ended)
        for (run, queue), attempts in by_run.items():
            self._settle(run, queue, attempts)
        while self._late:
            run, queue, result = self._late.popleft()
            self._commit(run, Commit([replace(result, at=round(time.time(), 4))]), queue, [])
        waiting, self._waiting = self._waiting, []
        self._start([call for call in waiting if self._is_in_hand(call)], just_taken=False)
        self._hold_blocked_lanes()
        freed, self._freed = self._freed, {}
        return [(run, queue) for (_, queue), run in freed.items()]

    def abandon(self, uid: str) -> None:
        for queue in SETTLED_BY:
            self._in_hand.pop((uid, queue), None)
            self._throttles.pop((uid, queue), None)
        self._lanes.close(uid)

    def _start(self, calls: Sequence[Call], *, just_taken: bool) -> None:
        """Start those of the calls that may start now. One that is dropped stays pending, for the next take."""
        now, jobs = self._clock(), defaultdict(list)
        lagging: set[str] = set()
        for call in calls:
            run = call.errand.run
            if not self._is_wanted(call):
                self._drop(call)
            elif self._start_time(call) > now or not self._has_slot(call):
                self._waiting.append(call)
            elif call.has_promised and (run.uid in lagging or not self._consumer.store.replicate(run.uid)):
                # A failover that forgot the intent would let the tool run twice.
                lagging.add(run.uid)
                call.start_at = now + _REPLICA_RETRY_S
                if self.is_draining:
                    self._drop(call)
                else:
                    self._waiting.append(call)
            elif not (just_taken or self._is_still_ours(call)):
                self._drop(call)
            elif call.errand.queue == "model" and (hold := spent_budget(run.header)):
                self._commit(run, Commit(holds=[hold]), "model", [])
                run.header = replace(run.header, status="paused")
                self._drop(call)
            else:
                self._throttles[call.place].running += 1
                jobs[run.uid].append(partial(self._attempt, call))
        for uid, batch in jobs.items():
            self._lanes.start(uid, batch)

    def _start_time(self, call: Call) -> float:
        throttle = self._throttles[call.place]
        return max(call.start_at, throttle.not_before) if throttle.has_room else inf

    def _has_slot(self, call: Call) -> bool:
        """Under a limit on the rate, book the next free moment. False if that is still to come."""
        rate = call.errand.run.header.limits.rate_per_minute
        if call.has_slot or rate is None or call.errand.queue != "model":
            return True
        wait_s = self._consumer.book_slot(call.errand.run.uid, interval_s=60 / rate)
        call.has_slot, call.start_at = True, self._clock() + wait_s
        return wait_s == 0

    def _is_wanted(self, call: Call) -> bool:
        run = call.errand.run.header
        return (
            not self.is_draining and (run.status, run.pool) == ("running", self._consumer.pool)
        ) or call.has_promised

    def _is_still_ours(self, call: Call) -> bool:
        run = call.errand.run
        header = runs.read(self._consumer.store, run.uid)
        if header is None or header.generation != run.header.generation:
            return False
        run.header = header
        is_ours = self._is_wanted(call) and self._consumer.has_claim(run.uid, call.entry)
        return is_ours and (not call.has_promised or self._intent_is_safe(call))

    def _intent_is_safe(self, call: Call) -> bool:
        """Whether it is still on record, now that the replicas have all that the primary has."""
        store, uid, intent = self._consumer.store, call.errand.run.uid, call.errand.attempts[-1]
        if not store.may_have_replicas:
            return True
        found = evidence.find(store, uid, [intent.key]).get(intent.key)
        return isinstance(found, Attempted) and found.token == intent.token

    async def _attempt(self, call: Call) -> None:
        """The only method that runs in a lane."""
        began = self._clock()
        outcome: Commit | BaseException | None = None
        if self._is_wanted(call):  # It may have waited long, behind calls that block.
            outcome = await self._within_its_time(call)
        self._ended.append(_Ended(call, outcome, began, self._clock()))
        self._ring()

    async def _within_its_time(self, call: Call) -> Commit | BaseException:
        def allow(seconds: float) -> None:
            call.allowed_s, call.began = seconds, self._clock()
            timer.reschedule(asyncio.get_running_loop().time() + seconds)

        call.errand.allow = allow
        try:
            async with asyncio.timeout(None) as timer:
                allow(call.duty.timeout_s(call.errand))
                work: Commit = await call.duty.handler(call.errand)
                return work
        except BaseException as error:
            if not timer.expired():
                return error
            late = ModelTimeout(
                "call_timeout", f"No reply came in {call.allowed_s:g} s, the limit `call_timeout_s`."
            )
            return late.with_traceback((error.__cause__ or error).__traceback__)
        finally:
            call.began = None
            call.errand.allow = untimed  # No cycle is left for the garbage collector.

    def _deliver_late(self, run: ServedRun, queue: Queue, result: Record) -> None:
        self._late.append((run, queue, result))
        self._ring()

    def _settle(self, run: ServedRun, queue: Queue, attempts: Sequence[_Ended]) -> None:
        work, at, throttle = Commit(), round(time.time(), 4), self._throttles[run.uid, queue]
        over, unsettled = [], {}
        for ended in attempts:
            call, own = ended.call, self._work_of(ended, throttle)
            throttle.running -= 1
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
        receipt = self._commit(run, work, queue, [call.entry for call in over])
        # Only an attempt that is on record counts, and if another worker's came first, that one.
        for record in (*receipt.recorded, *receipt.repeated) if unsettled else ():
            if isinstance(record, Attempted) and record.key in unsettled:
                self._waiting.append(call := unsettled.pop(record.key))
                call.errand.attempts.append(record)
                call.has_slot = False
        for call in (*over, *unsettled.values()):
            self._drop(call)

    def _work_of(self, ended: _Ended, throttle: Throttle) -> Commit:
        call, outcome, now = ended.call, ended.outcome, self._clock()
        if not isinstance(outcome, BaseException):
            if outcome and not _is_intent(outcome):
                throttle.note_reply()
                call.setbacks.count = 0
            return outcome or Commit()
        run, error = call.errand.run, classified(outcome)
        work = Commit([call.errand.attempt(error.error_class, str(error.code), str(error))])
        if isinstance(outcome, RETRIED):
            throttle.note_failure(outcome, began=ended.began, now=now)
            outage_s = run.header.limits.outage_s
            start_at = throttle.retry_time(
                outcome, call.setbacks, now=now, outage_s=outage_s, jitter=self._jitter
            )
            if start_at is not None:
                call.start_at = start_at
                return work
        work.holds = failed(run.header, outcome, call.errand.message.turn.request_id).holds
        return work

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
                self._commit(run, Commit(holds=[hold]), queue, [call.entry])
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


def _is_intent(work: Commit) -> bool:
    """It is recorded before the service is asked, so it is no sign that the service is back."""
    return any(isinstance(record, Attempted) and record.verdict == STARTED for record in work.messages)
