"""Finding the message that kills workers.

An entry that was in several workers when they died may only have been next to the culprit. So a worker tries
it alone, and blames it only if workers go on dying then.
"""

import faulthandler
import os
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from bus.queue.consumer import Entry
from bus.storage.headers import Header
from contracts.errors import InternalBug
from contracts.holds import Hold
from contracts.records import Queue
from workers.loop.failures import dead_letter
from workers.run_files import RunFiles

DEATHS_BEFORE_SUSPICION = 3
DEATHS_ALONE = 2

_SUSPECTS = {"model": "A policy", "tools": "A tool"}


def blame(run: Header, queue: Queue, entry: Entry, stack: str) -> Hold:
    suspect = _SUSPECTS.get(queue, "The world's code")
    error = InternalBug("worker_died", f"{suspect} keeps killing its process, or it runs out of memory.")
    return dead_letter(run.uid, queue, entry, error, stops_run=True, trace=stack)


class CrashDump:
    """Makes a dying process write its stack to one of the run's files, for the worker that reports the crash."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._exit = os._exit

    def listen(self, run: Header) -> None:
        with suppress(OSError):
            file = RunFiles(self._data_dir, run).open("crash")
            file.truncate(0)
            faulthandler.enable(file, all_threads=False)

            def exit_with_stack(status: int) -> NoReturn:  # The one way out that runs no hook of any kind.
                faulthandler.dump_traceback(file, all_threads=False)
                self._exit(status)

            os._exit = exit_with_stack

    def stop_listening(self) -> None:
        os._exit = self._exit
        faulthandler.enable()

    def of(self, run: Header) -> str:
        with suppress(OSError):
            return RunFiles(self._data_dir, run).path("crash").read_text(errors="replace")
        return ""
