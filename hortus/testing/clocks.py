"""Shifts the clocks during an audit. That exposes a world that uses the time, but not one that only logs it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from unittest.mock import patch

import time_machine

# One stride changes the year, month, day, weekday, hour, minute and second.
_STRIDE_S = ((401 * 24 + 13) * 60 + 37) * 60 + 41
_STRIDES = 23
_STOPWATCHES = {"monotonic": 1, "perf_counter": 1, "monotonic_ns": 10**9, "perf_counter_ns": 10**9}


@contextmanager
def other_times() -> Iterator[Callable[[], None]]:
    """Yields a function that moves the clocks to another time on each call."""
    offsets, offset_s = cycle(range(_STRIDE_S, _STRIDES * _STRIDE_S + 1, _STRIDE_S)), 0
    auditor = threading.get_ident()

    def stopwatch(real: Callable[[], float], per_second: int) -> Callable[[], float]:
        def shifted() -> float:  # Other threads use these clocks for timeouts, so they get the real time.
            return real() + offset_s * per_second * (threading.get_ident() == auditor)

        return shifted

    def move() -> None:
        nonlocal offset_s
        was, offset_s = offset_s, next(offsets)
        if traveller:
            traveller.shift(offset_s - was)

    with ExitStack() as stack:
        for name, per_second in _STOPWATCHES.items():
            stack.enter_context(patch.object(time, name, stopwatch(getattr(time, name), per_second)))
        is_frozen = sys.modules["datetime"].datetime.__name__ == "FakeDatetime"  # By freezegun.
        traveller = None if is_frozen else stack.enter_context(time_machine.travel(time.time()))
        yield move
