"""One worker process: `python -P -m workers ROLE POOL [NAME [MODULE...]]`. With a name it has a supervisor."""

import faulthandler
import gc
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from importlib import import_module
from math import inf

from bus.connection.location import Location
from bus.connection.store import Stuck
from bus.queue import members, notifications
from bus.queue.consumer import MAX_TASKS, Consumer
from bus.queue.members import Member
from contracts.errors import DatabaseError, HortusError
from workers.loop.heartbeat import keep_alive
from workers.loop.quarantine import CrashDump
from workers.loop.threads import RunThreads
from workers.loop.watchdog import Watchdog
from workers.loop.worker import Worker
from workers.processes import is_suspended
from workers.roles import handlers
from workers.sealer import Sealer
from workers.supervisor import CAPACITY
from workers.telemetry.log_lines import LogWriter
from workers.telemetry.traces import traced
from workers.usercode.isolation import PinnedLoader

_PATIENCE_WHILE_DRAINING_S = 10
_PARENT_LOOK_S = 0.5
_ROLES_THAT_CALL_WORLDS = ("agent", "executor")
_exit = os._exit  # Without waiting for threads that users' code has left behind.


def serve(role: str, pool: str, name: str | None = None, *imports: str) -> None:
    if name:
        threading.Thread(target=_follow_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Code that asks for input gets an error, not a hang.
    faulthandler.enable()
    for module in imports:
        import_module(module)
    location = Location()
    store = location.open()
    store.patience_s = inf
    store.keep_one_connection()
    if role == "executor" and not name:  # Otherwise its supervisor's process seals.
        Sealer(location.open(), partial(print, file=sys.stderr)).start()
    member = Member.this_process(role, pool, name)
    watchdog = Watchdog()
    if role in _ROLES_THAT_CALL_WORLDS:
        watchdog.start(member.name, pool)
    with traced(LogWriter(location.data_dir, role).write, store, role) as report:
        worker = Worker(
            Consumer(store, member.name, pool, max_tasks=int(os.environ.get(CAPACITY) or MAX_TASKS)),
            handlers(role),
            load=PinnedLoader(),
            runner=RunThreads(),
            report=report,
            crash_dump=CrashDump(location.data_dir),
            watchdog=watchdog,
        )
        _work(worker, member)


def _work(worker: Worker, member: Member) -> None:
    store = worker.consumer.store

    def on_signal(number: int, _frame: object) -> None:
        if worker.is_draining and number == signal.SIGINT:
            _exit(130)
        store.patience_s = _PATIENCE_WHILE_DRAINING_S
        worker.drain()

    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGINT, on_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])  # `hortus worker` holds it back until now.
    gc.freeze()  # A batch makes many objects at once, and collections need not visit the modules' too.
    gc.set_threshold(20_000)
    threading.Thread(target=_listen, args=(worker, member.role), daemon=True).start()
    keep_alive(worker, member)
    _loop(worker)
    with suppress(DatabaseError):
        worker.leave()
        members.leave(store, member)


def _loop(worker: Worker) -> None:
    while worker.tasks or not worker.is_draining:
        try:
            busy = worker.step()
        except DatabaseError as error:
            if worker.is_draining or isinstance(error, Stuck):  # It may have lost track of its tasks.
                raise
            print(error, file=sys.stderr)  # No write succeeds, so there is nowhere else to say it.
            busy = False
        if not busy and (worker.tasks or not worker.is_draining):
            worker.wait()


def _listen(worker: Worker, role: str) -> None:
    with suppress(DatabaseError):
        notifications.listen(worker.consumer, role, worker.notify)


def _follow_parent(pipe: int) -> None:
    """Die with the command. If it is suspended, drain, so that nothing is spent. It replaces us when it goes on."""
    while not select.select([pipe], [], [], _PARENT_LOOK_S)[0]:
        if is_suspended(os.getppid()):
            os.kill(os.getpid(), signal.SIGTERM)
    _exit(1)


if __name__ == "__main__":
    status = 0
    try:
        serve(*sys.argv[1:])
    except HortusError as error:
        print(error, file=sys.stderr)
        status = 1
    with suppress(OSError):
        sys.stdout.flush()
    _exit(status)
