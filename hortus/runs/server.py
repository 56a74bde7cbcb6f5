"""Serving runs on a real server, with worker processes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from bus import runs
from bus.connection.location import Location
from bus.connection.persistence import risks
from bus.queue import members
from bus.resume import can_resume, resume_in_pool
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.holds import read_holds
from bus.storage.specs import read_spec
from contracts.errors import DatabaseError, InternalBug, InvalidInput, store_full
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec
from hortus.runs import reply_cache
from hortus.runs.consent import load_driver
from hortus.runs.driver import Driver, DriverContext, Stopped
from hortus.runs.kinds import kind_named
from hortus.runs.options import ResumeOptions
from hortus.runs.pool import Tend, driver_lease, interruptible, open_pool
from hortus.spec.pin import chat_models
from workers.sealer import shrink_old_runs
from workers.supervisor import is_served
from workers.telemetry.traces import trace_obstacle

_POLL_S = 0.03
_CHECK_POOL_S = 0.5
# A pool is taken over only after it has been absent this long, since its workers need a moment after an outage.
_ABSENCE_S = 1.5


class Server:
    """The real `Backend`. Ctrl-C and SIGTERM raise KeyboardInterrupt, once the calls in flight are recorded."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.store = location.open()
        shrink_old_runs(location, self.store)

    def start(
        self, name: str, spec: StoredSpec, limits: Limits, options: ResumeOptions, parent: str = ""
    ) -> str:
        """Create a run and serve it. Returns its uid."""
        if catalogue.find(self.store, name):
            raise catalogue.name_in_use(name)
        self._warn(options)
        driver = load_driver(name, spec)
        if spec.cache:
            reply_cache.catch_up(self.store)
        with open_pool(self.location, self.store, _roles(driver), options, _imports(spec)) as (pool, tend):
            run = runs.create(self.store, name, spec, limits, parent=parent)
            self._serve(run, driver, options.but(spec=None, limits=None), pool, tend)
        return run.uid

    def resume(self, uid: str, options: ResumeOptions) -> None:
        self._warn(options)
        while can_resume(run := headers.require(self.store, uid), options.spec):
            if options.spec and options.generation not in (None, run.generation):
                raise InvalidInput("run_served", f"Another command has just changed {run.name}. Try again.")
            if run.status == "running" and is_served(run, members.alive(self.store)):
                if options.spec or options.limits:
                    if run.driver:
                        raise InvalidInput(
                            "run_served", f"{run.name} is running. Pause it before you change it."
                        )
                    if not self._hand_over(run, run.pool, options):
                        continue
                options = options.but(spec=None, limits=None)
                options.watcher.note(f"Other workers are serving {run.name}.")
                with interruptible():
                    if self._follow(run, options, take_over=True):
                        return
                continue
            driver = load_driver(run.name, spec := options.spec or read_spec(self.store, uid, run.generation))
            if spec.cache:
                reply_cache.catch_up(self.store)
            with open_pool(self.location, self.store, _roles(driver), options, _imports(spec)) as (
                pool,
                tend,
            ):
                if self._serve(run, driver, options, pool, tend):
                    return

    @contextmanager
    def lasting_pool(self, roles: Sequence[str]) -> Iterator[str]:
        """The name of a pool of this process's own, for several runs or resumes in a row."""
        with (
            open_pool(self.location, self.store, roles, ResumeOptions()) as (pool, tend),
            driver_lease(self.store, pool, tend),
        ):
            yield pool

    @contextmanager
    def temporary_run(
        self, spec: StoredSpec, roles: Sequence[str], options: ResumeOptions
    ) -> Iterator[DriverContext]:
        """A driven run with no name, for calls that need not be kept. It is removed at the end."""
        runs.remove_abandoned(self.store)
        with (
            open_pool(self.location, self.store, roles, options) as (pool, tend),
            driver_lease(self.store, pool, tend) as owner,
        ):
            run = runs.create_temporary(self.store, spec, owner)
            try:
                resume_in_pool(self.store, run, pool, epoch=owner)
                yield DriverContext(self.location, self.store, headers.require(self.store, run.uid), options)
            except Stopped:
                cause = next((hold.message for hold in read_holds(self.store, run.uid)), None)
                raise InternalBug("errand_held", cause) if cause else store_full() from None
            finally:
                runs.remove_temporary(self.store, run.uid)

    def _serve(
        self, run: Header, driver: Driver | None, options: ResumeOptions, pool: str, tend: Tend
    ) -> bool:
        """Returns False if another resume came first."""
        if driver is None:
            return self._hand_over(run, pool, options) and self._follow(run, options, tend)
        with driver_lease(self.store, pool, tend) as owner, suppress(Stopped):
            if not self._hand_over(run, pool, options, epoch=owner):
                return False
            context = DriverContext(self.location, self.store, headers.require(self.store, run.uid), options)
            driver.drive(context)
            context.finish()
        return True

    def _hand_over(self, run: Header, pool: str, options: ResumeOptions, epoch: str | None = None) -> bool:
        return resume_in_pool(self.store, run, pool, spec=options.spec, limits=options.limits, epoch=epoch)

    def _warn(self, options: ResumeOptions) -> None:
        for risk in risks(self.store) if self.location.redis_url else ():
            options.watcher.warn(risk)
        if options.pool is None and (obstacle := trace_obstacle()):
            options.watcher.warn(obstacle)

    def _follow(
        self, run: Header, options: ResumeOptions, tend: Tend = lambda: None, *, take_over: bool = False
    ) -> bool:
        """Watch until the run stops or sleeps. With `take_over`, give up with False if its pool is gone."""
        uid, warned = run.uid, set(run.warnings)
        last_served = next_check = time.monotonic()
        while not options.detach:
            try:
                tend()
                run = headers.require(self.store, uid)
                options.watcher.update(self.store, run)
                for warning in sorted(set(run.warnings) - warned):
                    options.watcher.warn(warning)
                warned.update(run.warnings)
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
                options.watcher.warn(f"{error} Waiting for it.")
                last_served = time.monotonic()
            if options.stop.wait(_POLL_S):
                raise KeyboardInterrupt
        return True


def _roles(driver: Driver | None) -> tuple[str, ...]:
    return kind_named(driver.kind if driver else "play").roles


def _imports(spec: StoredSpec) -> list[str]:
    return [module for model in chat_models(spec) for module in model.imports()]
