"""The child's entry point: `python -P -m workers.usercode.subprocesses CHANNEL STACKS` (two file descriptors).

It forks at once. One process runs the user's code, which may block in any way. The other, the supervisor, runs
no user code, so it can always clean up: when the first one ends, or when the worker dies and standard input closes.
"""

import ctypes
import faulthandler
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from workers.usercode.subprocesses import kept_files

_PR_SET_CHILD_SUBREAPER = 36


def main(channel: socket.socket, stacks: int) -> None:
    scratch = tempfile.mkdtemp(prefix="hortus-scratch-")
    if sys.platform == "linux":  # Adopt orphans, even those that have left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if pid := os.fork():
        os.setpgid(pid, pid)
        code = _supervise(pid)
        with suppress(OSError, ValueError):  # The process may have died while it wrote down what to keep.
            kept_files.after_call(Path(scratch))
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            channel.sendall(f"{json.dumps({'ended': code})}\n".encode())
        return
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    channel.set_inheritable(False)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(signal.SIGUSR2, stacks, chain=True)  # Dump the stack, then die.
    from workers.usercode.subprocesses.child import serve

    os.chdir(scratch)
    for name in [name for name in sys.modules if name.partition(".")[0] == "workers"]:
        del sys.modules[name]  # The user may have a workers.py.
    serve(channel)


def _supervise(pid: int) -> int:
    """Waits for the process, kills all that it started, and returns its exit code."""
    threading.Thread(target=_watch_stdin, args=(pid,), daemon=True).start()
    _, status = os.waitpid(pid, 0)
    _kill_group(pid)
    orphans = Path(f"/proc/self/task/{os.getpid()}/children")
    while orphans.exists() and (found := orphans.read_text().split()):
        for orphan in map(int, found):
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    return os.waitstatus_to_exitcode(status)


def _watch_stdin(pid: int) -> None:
    """Reads standard input. A byte makes the process dump its stack, and the end of the input kills it."""
    while os.read(0, 1):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR2)
    _kill_group(pid)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
    os._exit(0)  # Without waiting for threads that the user's code has left behind.
