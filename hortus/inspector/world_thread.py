"""Runs worlds' code for the inspector, one job at a time, on the main thread.

Jobs run one at a time because loading a run's code swaps its modules into `sys.modules`. They run on the
main thread because only there can a deadline interrupt a call that hangs.
"""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from contracts.errors import DatabaseError, HortusError, InvalidInput
from workers.usercode.deadline import Overdue, deadline
from workers.usercode.origins import where

T = TypeVar("T")


class WorldUnavailable(InvalidInput):
    """A run's code failed or cannot be loaded. Its events and its evidence can still be shown."""


class WorldThread:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], float, Future[Any]]] = SimpleQueue()

    def do(self, job: Callable[[], T], *, timeout_s: float) -> T:
        """Runs `job` on the world thread and waits for it. `timeout_s` limits each call into the user's code."""
        result: Future[T] = Future()
        self._jobs.put((job, timeout_s, result))
        return result.result()

    def work(self) -> None:
        while True:
            job, timeout_s, result = self._jobs.get()
            try:
                with deadline(timeout_s):
                    result.set_result(job())
            except DatabaseError as error:
                result.set_exception(error)
            except HortusError as error:
                result.set_exception(WorldUnavailable(error.code, str(error)))
            except (Exception, Overdue, SystemExit) as error:
                result.set_exception(WorldUnavailable("world_failed", where(error)))
