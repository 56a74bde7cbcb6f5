"""Slow calls: many in flight, each committed when it ends, and tried again while its service is away.

A call stays in hand, with its claim, from its first attempt to its last. Each failed attempt is recorded
before the next begins, so whoever takes the call over goes on from there.
"""

import asyncio
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from bus import evidence, runs
from bus.commit import Commit
from bus.queues import SETTLED_BY, Consumer, Entry
from contracts.envelopes import Attempted, Queue, Record, record_key
from contracts.errors import HortusError, InternalBug, ModelTimeout
from workers.loop.committing import Committer
from workers.loop.failures import RETRIED, failed, stored_text, users_stack
from workers.loop.lanes import Lanes
from workers.served import ServedRun

SlowHandler = Callable[[ServedRun, Any, Sequence[Attempted]], Awaitable[Record]]

FIRST_BACKOFF_S = 0.25
LONGEST_BACKOFF_S = 20
_GRACE_S = 2


@dataclass(eq=False)
class Call:
    """`began` is set while an attempt runs, and `retry_at` between two."""

    run: ServedRun
    queue: Queue
    entry: Entry
    message: Record
    handler: SlowHandler
    attempts: list[Attempted]
    began: float | None = None
    retry_at: float | None = None
    failing_since: float | None = None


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
        self._consumer, self._commit, self._lanes = consumer, commit, lanes
        self._clock, self._jitter, self._ring = clock, jitter, ring
        self._in_hand: dict[tuple[str, Queue], dict[bytes, Call]] = {}
        self._waiting: list[Call] = []
        self._ended = deque[tuple[Call, Record | BaseException, float]]()
        self._not_begun = deque[Call]()
        self._next_inspection = 0.0
        self.is_draining = False

    def __bool__(self) -> bool:
        return bool(self._in_hand)

    def has(self, uid: str) -> bool:
        return any((uid, queue) in self._in_hand for queue in SETTLED_BY)

    def entry_ids(self, uid: str, queue: Queue) -> Collection[bytes]:
        return self._in_hand.get((uid, queue), {}).keys()

    def next_retry(self) -> float:
        return min((call.retry_at or 0 for call in self._waiting), default=float("inf"))

    def begin(
        self, run: ServedRun, queue: Queue, handler: SlowHandler, asked: Sequence[tuple[Entry, Record]]
    ) -> None:
        """Start the calls, but for those with a result already, which is passed on again."""
        store = self._consumer.store
        if settled := [(entry, message) for entry, message in asked if entry.result_page]:
            keys = {
                record_key(SETTLED_BY[queue], message.turn.request_id): entry for entry, message in settled
            }
            firsts = evidence.fetch(store, run.uid, {key: entry.result_page for key, entry in keys.items()})
            self._commit(run, Commit(repeats=list(firsts.values())), queue, [entry for entry, _ in settled])
        calls = []
        for entry, message in asked:
            if not entry.result_page:
                earlier = (
                    evidence.attempts(store, run.uid, queue, message.turn.request_id)
                    if entry.has_attempts
                    else []
                )
                calls.append(Call(run, queue, entry, message, handler, earlier))
        if calls:
            self._in_hand.setdefault((run.uid, queue), {}).update({call.entry.id: call for call in calls})
            self._lanes.start(run.uid, [partial(self._attempt, call) for call in calls])

    def advance(self) -> list[tuple[ServedRun, Queue]]:
        """Commit the attempts that have ended and start those that are due. Gives where calls left the hand."""
        ended = defaultdict(list)
        for _ in range(len(self._ended)):
            call, result, seconds = self._ended.popleft()
            if self._is_in_hand(call):
                ended[call.run, call.queue].append((call, result, seconds))
        for (run, queue), results in ended.items():
            self._settle(run, queue, results)
        return [*ended, *self._retry(), *self._hold_stuck_lanes()]

    def abandon(self, uid: str) -> None:
        for queue in SETTLED_BY:
            self._in_hand.pop((uid, queue), None)
        self._lanes.close(uid)

    async def _attempt(self, call: Call) -> None:
        """The only method that runs in a lane."""
        if not self._is_wanted(call):  # It waited behind calls that block, and the run was stopped meanwhile.
            self._not_begun.append(call)
            self._ring()
            return
        timeout_s = call.run.header.limits.call_timeout_s
        call.began = began = self._clock()
        result: Record | BaseException
        try:
            async with asyncio.timeout(timeout_s) as timer:
                result = await call.handler(call.run, call.message, call.attempts)
        except BaseException as error:
            result = error
            if timer.expired():
                late = ModelTimeout(
                    "call_timeout", f"No reply came in {timeout_s:g} s, the limit `call_timeout_s`."
                )
                result = late.with_traceback((error.__cause__ or error).__traceback__)
        call.began = None
        self._ended.append((call, result, self._clock() - began))
        self._ring()

    def _settle(
        self, run: ServedRun, queue: Queue, results: list[tuple[Call, Record | BaseException, float]]
    ) -> None:
        work, over, at = Commit(), [], round(time.time(), 4)
        for call, result, seconds in results:
            record = _failed_attempt(call, result) if isinstance(result, BaseException) else result
            work.messages.append(replace(record, at=at, duration_ms=round(1000 * seconds, 3)))
            if isinstance(record, Attempted):
                call.attempts.append(record)
                call.retry_at = self._retry_time(call, result)
            if call.retry_at is not None:
                self._waiting.append(call)
                continue
            over.append(call)
            if isinstance(result, BaseException):
                work.holds += failed(run.header, result, call.message.turn.request_id).holds
        self._commit(run, work, queue, [call.entry for call in over])
        for call in over:
            self._drop(call)

    def _retry_time(self, call: Call, failure: Record | BaseException) -> float | None:
        now = self._clock()
        if not isinstance(failure, RETRIED):
            return None
        if call.failing_since is None:
            call.failing_since = now
        give_up_at = call.failing_since + call.run.header.limits.outage_s
        not_before = now + getattr(failure, "retry_after_s", 0)
        if not_before >= give_up_at:
            return None
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(len(call.attempts) - 1, 16), LONGEST_BACKOFF_S)
        return min(not_before + backoff_s * (0.5 + self._jitter() / 2), give_up_at)

    def _retry(self) -> list[tuple[ServedRun, Queue]]:
        now, dropped = self._clock(), []
        self._waiting += (self._not_begun.popleft() for _ in range(len(self._not_begun)))
        waiting, self._waiting = filter(self._is_in_hand, self._waiting), []
        for call in waiting:
            wanted = self._is_wanted(call)
            if wanted and (call.retry_at or 0) > now:
                self._waiting.append(call)
            elif wanted and self._may_go_on(call):
                call.retry_at = None
                self._lanes.start(call.run.uid, [partial(self._attempt, call)])
            else:
                self._drop(call)  # Its entry stays pending, for whoever serves the run next.
                dropped.append((call.run, call.queue))
        return dropped

    def _is_wanted(self, call: Call) -> bool:
        return not self.is_draining and call.run.header.status == "running"

    def _may_go_on(self, call: Call) -> bool:
        header = runs.read(self._consumer.store, call.run.uid)
        return runs.needs(header, self._consumer.pool) and self._consumer.has_claim(call.run.uid, call.entry)

    def _hold_stuck_lanes(self) -> list[tuple[ServedRun, Queue]]:
        """A call that blocks its thread cannot be timed out from within."""
        now, stuck = self._clock(), []
        if now < self._next_inspection:
            return []
        self._next_inspection = now + 1
        for (uid, queue), calls in list(self._in_hand.items()):
            late = [call for call in calls.values() if now - (call.began or now) > _allowance(call)]
            if late and self.has(uid):
                call, frames = late[0], self._lanes.stack(uid)
                self._commit(call.run, _stuck(call, frames), queue, [call.entry])
                self.abandon(uid)
                stuck.append((call.run, queue))
        return stuck

    def _is_in_hand(self, call: Call) -> bool:
        return self._in_hand.get((call.run.uid, call.queue), {}).get(call.entry.id) is call

    def _drop(self, call: Call) -> None:
        calls = self._in_hand[call.run.uid, call.queue]
        del calls[call.entry.id]
        if not calls:
            del self._in_hand[call.run.uid, call.queue]


def _allowance(call: Call) -> float:
    return call.run.header.limits.call_timeout_s + _GRACE_S


def _failed_attempt(call: Call, error: BaseException) -> Attempted:
    known = (
        error
        if isinstance(error, HortusError)
        else InternalBug("exception", f"{type(error).__name__}: {error}")
    )
    return Attempted(
        turn=call.message.turn,
        queue=call.queue,
        number=len(call.attempts) + 1,
        error_class=known.error_class,
        code=str(known.code),
        detail=stored_text(str(known)),
    )


def _stuck(call: Call, frames: traceback.StackSummary) -> Commit:
    timeout_s = call.run.header.limits.call_timeout_s
    error = InternalBug(
        "call_blocked", f"A call blocked for more than {timeout_s:g} s, the limit `call_timeout_s`."
    )
    (hold,) = failed(call.run.header, error, call.message.turn.request_id).holds
    return Commit(holds=[replace(hold, traceback=stored_text(users_stack(frames)))])
