"""A deadline for each call into a world's code, at no cost to the calls that return in time.

A timer looks at the stack a few times per deadline. If the same call is still there when the time is
up, the error is raised inside it, so that the traceback shows the line that hangs.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import bus
from workers.usercode.origins import is_runtime

_LOOKS = 4


class Overdue(BaseException):
    """Not an `Exception`, which the code that hangs might swallow."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Only the main thread gets signals.
        yield
        return
    guarded = sys._getframe(2)  # The one with the `with`.
    last_seen: FrameType | None = None
    looks = 0

    def look(_signal: int, frame: FrameType | None) -> None:
        nonlocal last_seen, looks
        call = _users_call(frame, guarded)
        last_seen, looks = call, (looks + 1 if call is last_seen else 0)
        if call and looks >= _LOOKS:
            raise Overdue(
                f"{call.f_code.co_qualname} took more than {seconds:g} s, the limit `world_timeout_s`."
            )

    handler = signal.signal(signal.SIGALRM, look)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds / _LOOKS, seconds / _LOOKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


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
