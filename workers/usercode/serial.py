"""The thread of tools with `parallel=False`. It loads their code, and then makes their calls one at a time."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from contracts.stored_spec import StoredSpec


class SerialThread:
    """`jobs_done` shows a job that waits whether the ones before it are getting anywhere."""

    def __init__(self) -> None:
        self.jobs_done = 0
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        self._loop: asyncio.AbstractEventLoop | None = None

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        outcome = Future[Any]()
        self._jobs.put((partial(copy_context().run, job), outcome))
        return outcome

    def work(self, *, forever: bool) -> None:
        while forever or not self._jobs.empty():
            job, outcome = self._jobs.get()
            if outcome.set_running_or_notify_cancel():
                complete(outcome, partial(self._awaited, job))
                self.jobs_done += 1

    def _awaited(self, job: Callable[[], Any]) -> Any:
        if not inspect.iscoroutine(value := job()):
            return value
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(value)


# By the key of a run's code. The test kit adds its caller's thread, under the run's uid.
THREADS: dict[str, SerialThread] = {}
_starting = threading.Lock()


def serial_thread(spec: StoredSpec, uid: str = "") -> SerialThread:
    with _starting:
        key = uid if uid in THREADS and uid else spec.code or ""
        if key not in THREADS:
            THREADS[key] = SerialThread()
            threading.Thread(target=partial(THREADS[key].work, forever=True), daemon=True).start()
        return THREADS[key]


def has_serial_tools(spec: StoredSpec) -> bool:
    return not all(tool.terms.parallel for tool in spec.outside.values())


def complete(outcome: Future[Any], job: Callable[[], Any]) -> None:
    try:
        outcome.set_result(job())
    except BaseException as error:
        can_be_awaited = isinstance(error, Exception) and not isinstance(error, StopIteration)
        outcome.set_exception(error if can_be_awaited else RuntimeError(repr(error)))


def in_a_thread(function: Callable[[], Any]) -> Future[Any]:
    """Each call gets a thread, so that slow ones run side by side."""
    outcome = Future[Any]()
    outcome.set_running_or_notify_cancel()
    threading.Thread(target=complete, args=(outcome, function), daemon=True).start()
    return outcome
