"""Where runs live, and how they get workers: processes of the command's own, or a standing pool."""

import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from bus import members, runs
from bus.header import ENDED, Header
from bus.store import Location, Store
from contracts.errors import DatabaseError, InvalidInput
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from workers import resuming
from workers.resuming import Changes
from workers.supervisor import ROLES, Supervisor, is_served

_POLL_S = 0.03
_CHECK_POOL_S = 0.5
# A pool must be absent for this long to be taken over: after a server restart its workers need a moment.
_ABSENCE_S = 1.5


class Watcher:
    """Told how a run is going. This one shows nothing but warnings."""

    def update(self, store: Store, run: Header) -> None: ...

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=1)

    def close(self) -> None: ...


@dataclass(frozen=True)
class Serving:
    """Who serves a run, and who watches. Setting `stop` acts like Ctrl-C, from another thread."""

    workers: int = 1
    pool: str | None = None
    detach: bool = False
    watcher: Watcher = field(default_factory=Watcher)
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if self.pool is not None:
            runs.require_valid_name(self.pool)
        if self.detach and self.pool is None:
            raise InvalidInput(
                "no_pool",
                "A detached run needs standing workers. Start them with `hortus worker`, and name their pool.",
            )
        if not (isinstance(self.workers, int) and 1 <= self.workers <= 64):
            raise InvalidInput("invalid_workers", f"workers must be from 1 to 64, not {self.workers!r}.")


class Site(Protocol):
    store: Store

    def resume(self, uid: str, changes: Changes, serving: Serving) -> None:
        """Serve the run until it ends, pauses or sleeps."""


class Server:
    """A real server. Ctrl-C and SIGTERM end its methods with KeyboardInterrupt, once calls in flight are safe."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.store = location.open()

    def start(self, name: str, spec: PinnedSpec, limits: Limits, serving: Serving) -> str:
        if runs.find(self.store, name):
            raise runs.name_in_use(name)
        self._warn(serving)
        with self._pool(serving) as (pool, tend):
            run = runs.create(self.store, name, spec, limits)
            resuming.resume(self.store, run, pool, Changes())
            self._follow(run.uid, serving, tend)
        return run.uid

    def resume(self, uid: str, changes: Changes, serving: Serving) -> None:
        self._warn(serving)
        while (run := runs.require(self.store, uid)).status not in ENDED:
            if run.status == "running" and is_served(run.pool, members.alive(self.store)):
                if changes != Changes() and not resuming.resume(self.store, run, run.pool, changes):
                    continue
                changes = Changes()
                serving.watcher.note(f"Other workers are serving {run.name}.")
                with _interruptible():
                    if self._follow(uid, serving, take_over=True):
                        return
                continue
            with self._pool(serving) as (pool, tend):
                if resuming.resume(self.store, run, pool, changes):
                    self._follow(uid, serving, tend)
                    return

    def _warn(self, serving: Serving) -> None:
        for risk in self.store.risks() if self.location.redis_url else ():
            serving.watcher.warn(risk)

    @contextmanager
    def _pool(self, serving: Serving) -> Iterator[tuple[str, Callable[[], object]]]:
        """The name of a pool, and what to call every so often to keep it going."""
        with _interruptible():
            if serving.pool is not None:
                present = {member.role for member in members.alive(self.store) if member.pool == serving.pool}
                if missing := [role for role in ROLES if role not in present]:
                    serving.watcher.note(
                        f"The pool {serving.pool} has no {' or '.join(missing)} worker, so the run waits for one. "
                        "Start each with `hortus worker ROLE --pool NAME`."
                    )
                yield serving.pool, lambda: None
                return
            supervisor = Supervisor(self.location, self.store, serving.workers)
            try:
                supervisor.start()
                yield supervisor.pool, supervisor.tend
            finally:
                _wind_down(supervisor, serving.watcher)

    def _follow(
        self,
        uid: str,
        serving: Serving,
        tend: Callable[[], object] = lambda: None,
        *,
        take_over: bool = False,
    ) -> bool:
        """Watch until the run stops or sleeps. With `take_over`, give up with False if its pool is gone."""
        last_served = next_check = time.monotonic()
        while not serving.detach:
            try:
                tend()
                run = runs.require(self.store, uid)
                serving.watcher.update(self.store, run)
                if run.status != "running" or run.is_asleep:
                    break
                if take_over and (now := time.monotonic()) >= next_check:
                    next_check = now + _CHECK_POOL_S
                    if is_served(run.pool, members.alive(self.store)):
                        last_served = now
                    elif now - last_served > _ABSENCE_S:
                        return False
            except DatabaseError as error:
                if error.code != "store_away":
                    raise
                serving.watcher.warn(f"{error} Waiting for it.")
                last_served = time.monotonic()
            if serving.stop.wait(_POLL_S):
                raise KeyboardInterrupt
        return True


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
def _interruptible() -> Iterator[None]:
    """SIGTERM does as Ctrl-C does, unless the program has its own use for it."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
