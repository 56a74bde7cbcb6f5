"""Running a coroutine on another thread's event loop, with few wake-ups.

Waking a thread costs about as much CPU as an HTTP request does. So the calls that one round of a loop has for another
loop go over together.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
Call = Callable[[], object]
Loop = asyncio.AbstractEventLoop

_outboxes = defaultdict[tuple[Loop, Loop], list[Call]](list)


async def run_on(loop: Loop, job: Coroutine[Any, Any, T]) -> T:
    """Cancelling this cancels the job."""
    here = asyncio.get_running_loop()
    result: asyncio.Future[T] = here.create_future()
    started: list[asyncio.Task[T]] = []

    def start() -> None:
        started.append(task := loop.create_task(job))
        task.add_done_callback(lambda _: _hand(here, partial(_copy, task, result)))

    _hand(loop, start)
    try:
        return await result
    except asyncio.CancelledError:
        _hand(loop, lambda: started[0].cancel())
        raise


def _hand(to: Loop, call: Call) -> None:
    here = asyncio.get_running_loop()
    if not (outbox := _outboxes[here, to]):
        here.call_soon(_flush, here, to)
    outbox.append(call)


def _flush(here: Loop, to: Loop) -> None:
    with suppress(RuntimeError):  # Its run has ended.
        to.call_soon_threadsafe(_call_each, _outboxes.pop((here, to)))


def _call_each(calls: list[Call]) -> None:
    for call in calls:
        call()


def _copy(task: asyncio.Task[T], result: asyncio.Future[T]) -> None:
    if task.cancelled():
        result.cancel()
    elif (error := task.exception()) and not result.done():
        result.set_exception(error)
    elif not result.done():
        result.set_result(task.result())
