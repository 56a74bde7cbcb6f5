"""One attempt at a task: running it within its time, and deciding what to record of it."""

import asyncio
from collections.abc import Callable
from math import inf
from typing import Any

from bus.commit_plan import Commit
from contracts.errors import ModelTimeout, Unreachable
from contracts.records import STARTED, Attempted
from workers.loop.backoff import Throttle
from workers.loop.failures import RETRIED, classified, failed
from workers.loop.task import Handler, Task, untimed


async def attempt(task: Task[Any], handler: Handler, clock: Callable[[], float]) -> Commit | BaseException:
    def allow(seconds: float) -> None:
        task.allowed_s, task.timed_since = seconds, clock()
        if not timer.expired():
            timer.reschedule(None if seconds == inf else asyncio.get_running_loop().time() + seconds)

    task.allow = allow
    try:
        async with asyncio.timeout(None) as timer:
            allow(handler.timeout_s(task))
            work: Commit = await handler.handle(task)
            return work
    except BaseException as error:
        if not timer.expired():
            return error
        late = ModelTimeout(
            "call_timeout", f"No reply came in {task.allowed_s:g} s, the limit `call_timeout_s`."
        )
        return late.with_traceback((error.__cause__ or error).__traceback__)
    finally:
        task.timed_since = None
        task.allow = untimed  # This leaves no cycle for the garbage collector.


def commit_of(task: Task[Any], throttle: Throttle, *, now: float, jitter: Callable[[], float]) -> Commit:
    """What to record of the attempt that just ended. If it is worth retrying, this also sets when."""
    outcome, task.outcome = task.outcome, None
    has_called = task in throttle.running
    throttle.running.discard(task)
    if not isinstance(outcome, BaseException):
        if outcome and has_called and not _is_intent(outcome):
            throttle.note_reply()
            task.failures.count = 0
        return outcome or Commit()
    error = classified(outcome)
    work = Commit([task.attempt(error.error_class, str(error.code), str(error))])
    if isinstance(outcome, Unreachable) and task.has_intent:  # It was never sent, so nothing is in doubt.
        work.released.append(task.message.turn.request_id)
    if isinstance(outcome, RETRIED):
        throttle.note_failure(outcome, began=task.began, now=now)
        outage_s = task.run.header.limits.outage_s
        start_at = throttle.retry_time(outcome, task.failures, now=now, outage_s=outage_s, jitter=jitter)
        if start_at is not None:
            task.start_at = start_at
            return work
    work.holds = failed(task.run.header, outcome, task.message.turn.request_id).holds
    return work


def _is_intent(work: Commit) -> bool:
    """An intent is recorded before the service is asked, so it is no sign that the service is back."""
    return any(isinstance(record, Attempted) and record.verdict == STARTED for record in work.messages)
