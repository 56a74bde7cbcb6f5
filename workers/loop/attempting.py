"""One attempt at a slow call: running it within its time, and what its outcome puts on record."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from bus.plan import Commit
from bus.queues import Entry
from contracts.envelopes import STARTED, Attempted, Queue
from contracts.errors import ModelTimeout
from workers.loop.duties import Duty, Errand, untimed
from workers.loop.failures import RETRIED, classified, failed
from workers.loop.pacing import Setbacks, Throttle

Place = tuple[str, Queue]


@dataclass(eq=False)
class Call:
    """`began` is set while an attempt runs. Until then the call waits, at least until `start_at`."""

    errand: Errand[Any]
    entry: Entry
    duty: Duty
    place: Place
    start_at: float = -inf
    has_slot: bool = False
    began: float | None = None
    allowed_s: float = inf
    setbacks: Setbacks = field(default_factory=Setbacks)

    @property
    def has_promised(self) -> bool:
        """Whether its intent is on record, so that stopping now would leave it in doubt for nothing."""
        last = self.errand.attempts[-1:]
        return bool(last) and (last[0].verdict, last[0].token) == (STARTED, self.errand.token)


class Ended(NamedTuple):
    """`outcome` is None for an attempt that never began."""

    call: Call
    outcome: Commit | BaseException | None
    began: float
    ended: float


async def attempt(call: Call, clock: Callable[[], float]) -> Commit | BaseException:
    def allow(seconds: float) -> None:
        call.allowed_s, call.began = seconds, clock()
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


def work_of(ended: Ended, throttle: Throttle, *, now: float, jitter: Callable[[], float]) -> Commit:
    """What to record. A failure that may pass also sets the time of the next attempt."""
    call, outcome = ended.call, ended.outcome
    throttle.running -= 1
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
        start_at = throttle.retry_time(outcome, call.setbacks, now=now, outage_s=outage_s, jitter=jitter)
        if start_at is not None:
            call.start_at = start_at
            return work
    work.holds = failed(run.header, outcome, call.errand.message.turn.request_id).holds
    return work


def _is_intent(work: Commit) -> bool:
    """It is recorded before the service is asked, so it is no sign that the service is back."""
    return any(isinstance(record, Attempted) and record.verdict == STARTED for record in work.messages)
