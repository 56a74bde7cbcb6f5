"""A deadline for each call into a world's code, at no cost to the calls that return in time.

A timer looks at the stack a few times per deadline. If the same call is still there when the time is
up, the error is raised inside it, so that the traceback shows the line that hangs. Code that swallows the
error is forced out at the next look. For code that never returns to Python, there is `workers/loop/watchdog.py`.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import bus
from workers.usercode.origins import is_runtime

_LOOKS = 4


class Overdue(BaseException):
    """Not an `Exception`, which the code that hangs might swallow."""


@contextmanager
def deadline(seconds: float, on_progress: Callable[[], None] = lambda: None) -> Iterator[None]:
    """`on_progress` is called at each look that does not find the same call as before."""
    if threading.current_thread() is not threading.main_thread():  # Only the main thread gets signals.
        yield
        return
    guarded = sys._getframe(2)  # The one with the `with`.
    last_seen: FrameType | None = None
    looks = 0
    overdue: Overdue | None = None
    hooks: tuple[Any, Any] | None = None

    def look(_signal: int, frame: FrameType | None) -> None:
        nonlocal last_seen, looks, overdue, hooks
        call = _users_call(frame, guarded)
        last_seen, looks = call, (looks + 1 if call and call is last_seen else 0)
        if not looks:
            on_progress()
        elif overdue:
            hooks = hooks or (sys.gettrace(), sys.getprofile())
            _raise_at_every_line(overdue, frame, guarded)
            raise overdue.with_traceback(None)
        elif call and looks >= _LOOKS:
            name = call.f_code.co_qualname
            overdue = Overdue(f"{name} took more than {seconds:g} s, the limit `world_timeout_s`.")
            raise overdue

    handler = signal.signal(signal.SIGALRM, look)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds / _LOOKS, seconds / _LOOKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
        if hooks:
            sys.setprofile(hooks[1])
            sys.settrace(hooks[0])
    if overdue:  # It was swallowed, so what the code did instead depends on the speed of the machine.
        raise overdue


def _raise_at_every_line(error: Overdue, frame: FrameType | None, guarded: FrameType) -> None:
    """Then the line of an `except` raises the error too. So does a `finally`, which is why this comes second."""

    def trace(_frame: FrameType, event: str, _argument: object) -> Any:
        if event == "line":
            raise error
        return trace

    def keep_tracing(*_: object) -> None:
        sys.settrace(lambda *_: None)

    while frame and frame is not guarded:
        if not is_runtime(frame.f_code.co_filename):
            frame.f_trace = trace
        frame = frame.f_back
    sys.setprofile(
        keep_tracing
    )  # Python stops tracing after each such error, and an outer loop may catch it.


def _users_call(frame: FrameType | None, guarded: FrameType) -> FrameType | None:
    """The outermost frame of others' code that `guarded` is waiting for. Waiting for the server is no hang."""
    call = None
    while frame and frame is not guarded:
        if frame.f_globals.get("__name__", "").partition(".")[0] == bus.__name__:
            call = None
        elif not is_runtime(frame.f_code.co_filename):
            call = frame
        frame = frame.f_back
    return call
