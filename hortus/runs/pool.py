"""Getting workers for a run: a pool of this process's own, or a standing pool that the user names."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf

from bus.connection.location import Location
from bus.connection.store import Store
from bus.queue import members
from bus.queue.members import DRIVER, Member
from contracts.errors import DatabaseError, HortusError
from hortus.runs.options import ResumeOptions, Watcher
from workers.sealer import Sealer
from workers.supervisor import Supervisor

_TEND_S = 0.05

Tend = Callable[[], object]


@contextmanager
def open_pool(
    location: Location,
    store: Store,
    roles: Sequence[str],
    options: ResumeOptions,
    imports: Sequence[str] = (),
) -> Iterator[tuple[str, Tend]]:
    """Yields the pool's name, and a function to call every so often, which replaces workers that died."""
    with interruptible():
        if options.pool is not None:
            present = {member.role for member in members.alive(store) if member.pool == options.pool}
            if missing := [role for role in roles if role not in present]:
                options.watcher.note(
                    f"The pool {options.pool} has no worker for {', '.join(missing)}, so the run waits for one. "
                    "Start each with `hortus worker ROLE --pool NAME`."
                )
            yield options.pool, lambda: None
            return
        supervisor = Supervisor(location, store, list(roles) * options.workers, imports)
        with Sealer(store, options.watcher.warn).sealing(supervisor.pool):
            try:
                supervisor.start()
                yield supervisor.pool, supervisor.tend
            finally:
                _wind_down(supervisor, options.watcher)


@contextmanager
def driver_lease(store: Store, pool: str, tend: Tend) -> Iterator[str]:
    """Keep a driver's lease and its workers alive, however long it computes. Yields its name as a member."""
    member, done = Member.this_process(DRIVER, pool), threading.Event()

    def keep() -> None:
        beat_at = 0.0
        while not done.wait(_TEND_S):
            with suppress(HortusError):  # The driver meets the same error, and acts on it.
                tend()
                if time.monotonic() >= beat_at:
                    beat_at = time.monotonic() + 1
                    members.beat(store, member)

    members.beat(store, member)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield member.name
    finally:
        done.set()
        keeper.join()
        with suppress(DatabaseError):
            members.leave(store, member)


def _wind_down(supervisor: Supervisor, watcher: Watcher) -> None:
    try:
        supervisor.ask_to_stop()
        if not supervisor.wait(1):
            watcher.note("Waiting for the calls in flight, to keep their replies. Ctrl-C stops at once.")
            supervisor.wait(inf)
    finally:
        supervisor.close()
    if supervisor.output.exists():
        watcher.note(f"What the workers printed is in {supervisor.output}")


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM and a closed terminal do as Ctrl-C does, unless the program has its own use for them."""
    stops = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    ours = [number for number in stops if signal.getsignal(number) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
