"""Finding a test's processes by their working directory, which even a daemon keeps below the test's."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.waiting import wait_until

PROC = Path("/proc")


class Process(NamedTuple):
    pid: int
    words: list[str]

    @property
    def role(self):
        """A worker's role, else None."""
        return self.words[self.words.index("workers") + 1] if "workers" in self.words[1:-1] else None

    @property
    def is_server(self):
        return Path(self.words[0].split(" unixsocket:")[0]).name.startswith(("redis-", "valkey-"))

    @property
    def is_keeper(self):
        return any(word.endswith("keeper.py") for word in self.words)


def processes_in(folder):
    found = []
    for entry in PROC.glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "cwd").readlink().is_relative_to(folder) and int(entry.name) != os.getpid():
                words = os.fsdecode((entry / "cmdline").read_bytes()).rstrip("\0").split("\0")
                found.append(Process(int(entry.name), words))
    return found


def is_alive(pid):
    """A zombie is dead, once all its threads are: until then it may hold locks and sockets."""
    try:
        status = (PROC / str(pid) / "status").read_text()
    except OSError:
        return False
    return not ("State:\tZ" in status and "Threads:\t1\n" in status)


def kill(*pids):
    """`kill -9`, all at once: each is frozen first, so that none can react to the death of another."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    wait_until(lambda: not any(map(is_alive, pids)), f"{pids} have died")
