"""Quick calls that arrive together: they are made in turn, and end together, so that one commit records them all."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from typing import Any

from workers.usercode.serial import complete, in_a_thread

_PATIENCE_S = (
    0.05  # A result waits at most this long for the others, in case one of them turns out to be slow.
)


class CallGroups:
    """Groups the calls that start in the same pass of an event loop. It never makes two calls at once."""

    def __init__(self) -> None:
        self._open: dict[asyncio.AbstractEventLoop, _Group] = {}
        self._turn = threading.Lock()

    async def call(self, function: Callable[[], Any]) -> Any:
        loop, outcome = asyncio.get_running_loop(), Future[Any]()
        outcome.set_running_or_notify_cancel()
        if loop not in self._open:
            self._open[loop] = _Group(self._turn)
            loop.call_soon(self._open.pop, loop)
        group = self._open[loop]
        group.calls.append((outcome, function))
        await asyncio.sleep(0)
        await asyncio.wait([group.ended], timeout=_PATIENCE_S)
        return outcome.result() if outcome.done() else await asyncio.wrap_future(outcome)


class _Group:
    def __init__(self, turn: threading.Lock) -> None:
        self.calls: list[tuple[Future[Any], Callable[[], Any]]] = []
        self._turn = turn

    @cached_property
    def ended(self) -> asyncio.Future[None]:
        """The first look at this starts the calls."""
        return asyncio.wrap_future(in_a_thread(self._make_calls))

    def _make_calls(self) -> None:
        with self._turn:
            for outcome, function in self.calls:
                complete(outcome, function)
