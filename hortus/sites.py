"""Where runs live, and how they get workers: processes of the command's own, or a standing pool."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from shlex import quote
from typing import Protocol

from bus import members, runs
from bus.header import Header
from bus.location import Location
from bus.members import DRIVER, Member
from bus.store import Store, store_full
from contracts.errors import DatabaseError, InternalBug, InvalidInput
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from hortus import nesting
from hortus.driving import Driver, Session, Stopped, holding
from hortus.watching import Serving, Watcher
from workers import code, resuming, telemetry
from workers.resuming import Changes
from workers.supervisor import ROLES, Supervisor, is_served

_POLL_S = 0.03
_CHECK_POOL_S = 0.5
# A pool must be absent for this long to be taken over: after a server restart its workers need a moment.
_ABSENCE_S = 1.5


Tend = Callable[[], object]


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
        driver = driver_of(name, spec)
        with self._pool(serving, driver.roles if driver else ROLES) as (pool, tend):
            run = runs.create(self.store, name, spec, limits)
            self._serve(run, driver, Changes(), serving, pool, tend)
        return run.uid

    def resume(self, uid: str, changes: Changes, serving: Serving) -> None:
        self._warn(serving)
        while resuming.can_resume(run := runs.require(self.store, uid), changes):
            if run.status == "running" and is_served(run, members.alive(self.store)):
                if changes != Changes():
                    if run.driver:
                        raise InvalidInput(
                            "run_served", f"{run.name} is running. Pause it before you change it."
                        )
                    if not resuming.resume(self.store, run, run.pool, changes):
                        continue
                changes = Changes()
                serving.watcher.note(f"Other workers are serving {run.name}.")
                with _interruptible():
                    if self._follow(uid, serving, take_over=True):
                        return
                continue
            driver = driver_of(run.name, changes.spec or runs.read_spec(self.store, uid, run.generation))
            with self._pool(serving, driver.roles if driver else ROLES) as (pool, tend):
                if self._serve(run, driver, changes, serving, pool, tend):
                    return

    @contextmanager
    def lasting_pool(self, roles: Sequence[str]) -> Iterator[str]:
        """The name of a pool of this process's own, for several runs or resumes in a row."""
        with (
            self._pool(Serving(), roles) as (pool, tend),
            holding(self.store, Member.this_process(DRIVER, pool), tend),
        ):
            yield pool

    @contextmanager
    def errand(self, spec: PinnedSpec, roles: Sequence[str], serving: Serving) -> Iterator[Session]:
        """A driven run with no name, for calls that need no keeping. It is removed at the end."""
        runs.remove_errands(self.store, but={member.name for member in members.alive(self.store)})
        with self._pool(serving, roles) as (pool, tend):
            member = Member.this_process(DRIVER, pool)
            with holding(self.store, member, tend):
                run = runs.create_errand(self.store, spec, member.name)
                try:
                    resuming.resume(self.store, run, pool, Changes(), epoch=member.name)
                    yield Session(self.location, self.store, runs.require(self.store, run.uid), serving)
                except Stopped:
                    cause = next((hold.message for hold in runs.holds(self.store, run.uid)), None)
                    raise InternalBug("errand_held", cause) if cause else store_full() from None
                finally:
                    runs.remove_errand(self.store, run.uid)

    def _serve(
        self, run: Header, driver: Driver | None, changes: Changes, serving: Serving, pool: str, tend: Tend
    ) -> bool:
        """False if another resume came first."""
        if driver is None:
            return resuming.resume(self.store, run, pool, changes) and self._follow(run.uid, serving, tend)
        member = Member.this_process(DRIVER, pool)
        with holding(self.store, member, tend), suppress(Stopped):
            if not resuming.resume(self.store, run, pool, changes, epoch=member.name):
                return False
            session = Session(self.location, self.store, runs.require(self.store, run.uid), serving)
            driver.drive(session)
            session.finish()
        return True

    def _warn(self, serving: Serving) -> None:
        for risk in self.store.risks() if self.location.redis_url else ():
            serving.watcher.warn(risk)
        if serving.pool is None and (obstacle := telemetry.obstacle()):
            serving.watcher.warn(obstacle)

    @contextmanager
    def _pool(self, serving: Serving, roles: Sequence[str]) -> Iterator[tuple[str, Tend]]:
        """The name of a pool, and what to call every so often to keep it going."""
        with _interruptible():
            if serving.pool is not None:
                present = {member.role for member in members.alive(self.store) if member.pool == serving.pool}
                if missing := [role for role in roles if role not in present]:
                    serving.watcher.note(
                        f"The pool {serving.pool} has no worker for {', '.join(missing)}, so the run waits for one. "
                        "Start each with `hortus worker ROLE --pool NAME`."
                    )
                yield serving.pool, lambda: None
                return
            supervisor = Supervisor(self.location, self.store, list(roles) * serving.workers)
            try:
                supervisor.start()
                yield supervisor.pool, supervisor.tend
            finally:
                _wind_down(supervisor, serving.watcher)

    def _follow(
        self,
        uid: str,
        serving: Serving,
        tend: Tend = lambda: None,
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
                    if is_served(run, members.alive(self.store)):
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


def driver_of(name: str, spec: PinnedSpec) -> Driver | None:
    """Only a driver reaches the code inside its spec, so consent to all of that is asked for here."""
    if spec.driver and spec.needs_consent:
        trusted = ", ".join(nesting.needing_consent(spec)) or "built-in code with the archive's settings"
        raise InvalidInput(
            "code_changed",
            f"{name} came from an archive, and would run {trusted}. "
            f"If you trust it, say so with `hortus resume {quote(name)} --accept-code`.",
        )
    driver: Driver | None = code.load(spec, spec.driver) if spec.driver else None
    return driver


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
