"""A worker's heartbeat and lease renewals. They have their own threads, since users' code may block the loop."""

import faulthandler
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from bus.queue import members
from bus.queue.members import Member
from contracts.errors import DatabaseError
from workers.loop.worker import Worker

BEAT_S = 1
_GRACE_S = 30


def keep_alive(worker: Worker, member: Member) -> None:
    def renew() -> None:
        with suppress(DatabaseError):  # The loop meets the same error, and acts on it.
            members.beat(worker.consumer.store, member)
            worker.consumer.renew(list(worker.reader.served))

    def put_off_exit() -> None:
        # Code that never lets go of the interpreter stops this thread too, and then the process ends.
        # If that code is a world's, the watchdog has held its run before then.
        limits = [run.header.limits for run in list(worker.reader.served.values())]
        longest_s = max((max(each.call_timeout_s, 2 * each.world_timeout_s) for each in limits), default=3600)
        faulthandler.dump_traceback_later(longest_s + _GRACE_S, exit=True)

    for action in (renew, put_off_exit):
        threading.Thread(target=_repeat, args=(action,), daemon=True).start()


def _repeat(action: Callable[[], None]) -> None:
    while True:
        action()
        time.sleep(BEAT_S)
