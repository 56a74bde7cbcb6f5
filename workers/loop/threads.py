"""Where tasks run: each run has a thread with an event loop, so code that blocks delays no other run."""

import asyncio
import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol

Job = Callable[[], Awaitable[None]]

_MOST_THREADS = 4096


class TaskRunner(Protocol):
    def start(self, uid: str, jobs: Sequence[Job]) -> None: ...

    def stack(self, uid: str) -> traceback.StackSummary:
        """What the run's thread is doing right now."""

    def silence_s(self, uid: str) -> float:
        """For how long the run's event loop has not got round to answering this question."""

    def close(self, uid: str) -> None:
        """Stop the run's jobs, without waiting for them."""


class RunThreads:
    def __init__(self) -> None:
        self._threads: dict[str, _RunThread] = {}

    def start(self, uid: str, jobs: Sequence[Job]) -> None:
        if uid not in self._threads:
            self._threads[uid] = _RunThread()
        self._threads[uid].loop.call_soon_threadsafe(self._threads[uid].begin, jobs)

    def stack(self, uid: str) -> traceback.StackSummary:
        frame = sys._current_frames().get(self._threads[uid].ident or 0)
        return traceback.extract_stack(frame) if frame else traceback.StackSummary()

    def silence_s(self, uid: str) -> float:
        return self._threads[uid].silence_s() if uid in self._threads else 0

    def close(self, uid: str) -> None:
        if thread := self._threads.pop(uid, None):
            thread.stop()

    def let_jobs_begin(self, timeout_s: float) -> None:
        """Wait until every job has ended or is waiting for something."""
        for thread in self._threads.values():
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), thread.loop).result(timeout_s)


class _RunThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="hortus-run", daemon=True)
        self.loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Future[None]] = set()
        self._stopping = asyncio.Event()
        self._is_open = True
        self._asked_at: float | None = None
        # Frameworks run plain functions here, and each may wait for a model. The default has room for only a few.
        self.loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS))
        self.start()

    def run(self) -> None:
        with suppress(SystemExit), asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._stopping.wait())

    def begin(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            task = asyncio.ensure_future(self._if_open(job))
            self._tasks.add(task)  # The event loop keeps only a weak reference.
            task.add_done_callback(self._tasks.discard)

    def silence_s(self) -> float:
        if (asked_at := self._asked_at) is not None:
            return time.monotonic() - asked_at
        self._asked_at = time.monotonic()
        self.loop.call_soon_threadsafe(setattr, self, "_asked_at", None)
        return 0

    def stop(self) -> None:
        self._is_open = False
        self.loop.call_soon_threadsafe(self._stopping.set)
        self.join(0.05)
        if self.is_alive() and self._tasks:  # Code that never yields would spin for the life of the worker.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
            )

    async def _if_open(self, job: Job) -> None:
        if self._is_open:
            await job()
