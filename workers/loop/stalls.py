"""What the watchdog does in the store for a worker that stands still. It tries again if the store is away."""

import re
import sys
from contextlib import suppress
from functools import cache
from traceback import FrameSummary

import bus
from bus.commit import commit
from bus.commit_plan import Commit
from bus.connection.location import Location
from bus.connection.store import Store
from bus.queue.consumer import Consumer
from bus.storage import headers
from contracts.errors import HortusError
from workers.loop.failures import blocked
from workers.usercode.origins import is_runtime

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_BUS = f"{bus.__path__[0]}/"


def keep_lease(worker: str, pool: str, uid: str) -> None:
    """Otherwise the pool's other workers would take the run over, and hang in turn."""
    with suppress(HortusError):
        Consumer(_store(), worker, pool).renew([uid])


def hold(uid: str, dump: bytes) -> bool:
    """Hold the run if the stack that `faulthandler` dumped is in its code. Returns whether the worker must go."""
    stack = _frames(dump)
    files = [frame.filename for frame in stack]
    if all(map(is_runtime, files)) or any(file.startswith(_BUS) for file in files):
        return False  # The worker is only busy, or waits for the server.
    with suppress(HortusError):
        if run := headers.read(_store(), uid):
            problem = (
                f"The world's code took more than {run.limits.world_timeout_s:g} s, the limit "
                "`world_timeout_s`, and could not be interrupted. Its worker was killed."
            )
            commit(_store(), uid, Commit(holds=[blocked(run, None, problem, stack)]))
        with suppress(OSError):
            print(
                f"Killing this worker: the code of the run {run.name if run else uid} hangs.", file=sys.stderr
            )
        return True
    return False


def _frames(dump: bytes) -> list[FrameSummary]:
    """The outermost first. They have no source, since the run's stored code may not be today's file."""
    found = _FRAME.findall(dump.decode("unicode_escape", errors="replace"))
    return [FrameSummary(file, int(line), name, line="") for file, line, name in reversed(found)]


@cache
def _store() -> Store:
    store = Location().open()
    store.patience_s = 0
    return store
