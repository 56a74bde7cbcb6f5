"""A small process beside a worker, for the world that its deadline cannot interrupt.

Code in C may never return to Python, and may keep every thread of its process from running. So the worker notes in
shared memory which run it is handling, and changes the note whenever it gets further. If the note stays the same for
too long, the watchdog reads the worker's stack, holds the run, and kills the worker.

Every agent worker and executor has one, so it imports the rest of Hortus only when a note stands still.
"""

import faulthandler
import mmap
import os
import select
import signal
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from workers.processes import is_suspended

_NOTE = struct.Struct("Qd64p")  # A number that changes, the run's `world_timeout_s`, and its uid.
_LOOK_S = 0.25
_STALLED_S = 1.5  # Well within a lease.
# The deadline comes first, since it costs no worker. It needs up to 1.25 times the limit after the last note.
_PATIENCE, _GRACE_S = 1.25, 2


class Watchdog:
    """The worker's side. Until `start`, nobody reads its notes."""

    def __init__(self) -> None:
        self._note: bytearray | mmap.mmap = bytearray(_NOTE.size)
        self._numbers = count()

    def start(self, worker: str, pool: str) -> None:
        shared = _nameless_file()
        os.write(shared, self._note)
        self._note = mmap.mmap(shared, _NOTE.size)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, worker, pool, str(os.getpid()), str(shared)],
            stdin=subprocess.PIPE,
            pass_fds=[shared],
            start_new_session=True,  # Ctrl-C is for the worker, which may need watching while it drains.
        )
        assert self._process.stdin
        faulthandler.register(signal.SIGUSR2, self._process.stdin, all_threads=False)  # This needs no Python.

    @contextmanager
    def watching(self, uid: str, timeout_s: float) -> Iterator[Callable[[], None]]:
        """Yields the function to call on each sign of progress."""
        self._write(uid, timeout_s)
        try:
            yield partial(self._write, uid, timeout_s)
        finally:
            self._write("", 0)

    def _write(self, uid: str, timeout_s: float) -> None:
        _NOTE.pack_into(self._note, 0, next(self._numbers), timeout_s, uid.encode())


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):  # It needs no disk, which may be full or read-only.
        return os.memfd_create("hortus-watchdog")
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        return os.dup(file.fileno())


def _watch(worker: str, pool: str, pid: int, note: mmap.mmap) -> None:
    # Looks are counted, and not timed, so a machine that sleeps is not taken for a hang.
    last, stalled_s = note[:], 0.0
    while os.getppid() == pid:
        _listen()
        now = note[:]
        _, timeout_s, uid = _NOTE.unpack(now)
        last, stalled_s = now, (stalled_s + _LOOK_S if uid and now == last and not is_suspended(pid) else 0)
        if stalled_s < _STALLED_S:
            continue
        from workers.loop import stalls

        stalls.keep_lease(worker, pool, uid.decode())
        if stalled_s >= _PATIENCE * timeout_s + _GRACE_S and os.getppid() == pid:
            os.kill(pid, signal.SIGUSR2)
            stack = _listen()
            if note[:] == last and stalls.hold(uid.decode(), stack):
                os.kill(pid, signal.SIGKILL)
                return


def _listen() -> bytes:
    """What the worker sends until it has been silent for one look. If it has ended, so does this process."""
    heard = b""
    while select.select([0], [], [], _LOOK_S)[0]:
        if not (more := os.read(0, 1 << 16)):
            sys.exit()
        heard += more
    return heard


if __name__ == "__main__":
    _watch(sys.argv[1], sys.argv[2], int(sys.argv[3]), mmap.mmap(int(sys.argv[4]), _NOTE.size))
