"""One child: `python -P -m workers.usercode.subprocesses CHANNEL STACKS`, with two file descriptors.

It forks at once. One half runs the user's code, which may block in any way. The other, the warden, runs
none, and so can always clean up: when the first half ends, or when standard input does, as at a worker's death.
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

_PR_SET_CHILD_SUBREAPER = 36


def main(channel: socket.socket, stacks: int) -> None:
    scratch = tempfile.mkdtemp(prefix="hortus-scratch-")
    if sys.platform == "linux":  # Orphans come to the warden, even those that have left the process group.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if pid := os.fork():
        os.setpgid(pid, pid)
        code = _outlive(pid)
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            channel.sendall(f"{json.dumps({'ended': code})}\n".encode())
        return
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    channel.set_inheritable(False)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(signal.SIGUSR2, stacks, chain=True)  # It says where it hangs, and dies.
    from workers.usercode.subprocesses.child import serve

    os.chdir(scratch)
    for name in [name for name in sys.modules if name.partition(".")[0] == "workers"]:
        del sys.modules[name]  # The user may have a workers.py.
    serve(channel)


def _outlive(pid: int) -> int:
    """Wait for the process, kill all that it started, and give its exit code."""
    threading.Thread(target=_obey, args=(pid,), daemon=True).start()
    _, status = os.waitpid(pid, 0)
    _kill_group(pid)
    orphans = Path(f"/proc/self/task/{os.getpid()}/children")
    while orphans.exists() and (found := orphans.read_text().split()):
        for orphan in map(int, found):
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    return os.waitstatus_to_exitcode(status)


def _obey(pid: int) -> None:
    """A byte on standard input asks where the process hangs. The input's end is the process's end."""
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
