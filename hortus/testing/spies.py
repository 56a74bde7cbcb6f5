"""Detects which clocks and random sources a call of a world's method uses."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from types import FrameType
from typing import Any

from hortus.testing.findings import Cause
from workers.usercode.origins import is_runtime

_GLOBAL_GENERATOR = getattr(random.random, "__self__", None)
_NO_CLOCKS = {"sleep", "strptime", "mktime"}


@contextmanager
def spying() -> Iterator[dict[Cause, str]]:
    """Yields a dict that collects a clue for each cause: the first such call, and its line."""
    clues: dict[Cause, str] = {}

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_call" and (cause := _cause_of(function)):
            clues.setdefault(cause, _clue(frame, function.__name__))
        elif event == "call" and frame.f_code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
            clues.setdefault("chance", _clue(frame, "Random"))

    numpy_before, profiler = _numpy_position(), sys.getprofile()
    if profiler is None:  # A user's own profiler is left alone, since it could not be restored.
        sys.setprofile(watch)
    try:
        yield clues
    finally:
        if profiler is None:
            sys.setprofile(None)
        if numpy_before and _numpy_position() != numpy_before:  # Its functions are hidden from profilers.
            clues.setdefault("chance", "It uses numpy.random's global generator.")


def _cause_of(function: Any) -> Cause | None:
    owner, name = getattr(function, "__self__", None), function.__name__
    if owner is _GLOBAL_GENERATOR or name in ("urandom", "getrandom"):
        return "chance"
    if getattr(function, "__module__", None) == "time" and name not in _NO_CLOCKS:
        return "clock"
    if name in ("now", "utcnow", "today") and isinstance(owner, type) and issubclass(owner, date):
        return "clock"
    return None


def _clue(frame: FrameType, name: str) -> str:
    while is_runtime(frame.f_code.co_filename) and frame.f_back:
        if frame.f_code.co_name not in ("seed", "__init__", "shifted"):
            name = frame.f_code.co_name  # Name the function that the user called: uuid4, not urandom.
        frame = frame.f_back
    return f"See {name}() at {frame.f_code.co_filename}, line {frame.f_lineno}."


def _numpy_position() -> tuple[bytes, int] | None:
    if (generator := sys.modules.get("numpy.random")) is None:
        return None
    state = generator.get_state(legacy=False)["state"]
    return (state["key"].tobytes(), state["pos"]) if "pos" in state else None
