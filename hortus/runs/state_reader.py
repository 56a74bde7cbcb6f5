"""Working out a run's state for a user, and warning them if it is not the state that was played."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bus.connection.store import Store
from bus.storage.headers import Header
from bus.storage.specs import read_spec_with_code
from contracts.errors import InvalidInput
from contracts.log import Metric
from hortus.spec.loaders import TodaysLoader, edited_files, own_definition
from hortus.spec.validate import user_errors
from workers.engine.projection import Projection
from workers.replay import catch_up, project, reach, rules_of, ticks
from workers.usercode import loader
from workers.usercode.deadline import deadline
from workers.usercode.fingerprints import MISSING
from workers.usercode.isolation import is_stored


class StateReader:
    """It folds with the code that was played, unless files were edited and `stored_code` is not set."""

    def __init__(self, store: Store, run: Header, load: loader.Loader, *, stored_code: bool) -> None:
        self._store, self._run, self._as_played = store, run, load
        self.spec = spec = read_spec_with_code(store, run)
        is_built_in = spec.world and loader.is_harmless(spec, spec.world)  # No file of the user's shapes it.
        self._edited = [] if is_built_in else loader.changed_files(spec)
        if spec.world and is_stored(spec, spec.world) and not stored_code:
            loader.require_consent(spec, spec.world)
            if (edited := edited_files(spec)) and own_definition(spec, spec.world) is MISSING:
                self._edited += edited.values()
                with self.user_errors():
                    load = TodaysLoader(spec, [spec.world])
        with self.user_errors():
            self.rules = rules_of(spec, load)

    def beginning(self) -> Projection:
        """A projection of none of the log."""
        return Projection(self._run.uid, self.spec, self.rules)

    def latest(self) -> Projection:
        if self._edited:  # The snapshots were made by the other code.
            return self.replay(None)
        with self.user_errors():
            return self.checked(project(self._store, self._run.uid, self.spec, self.rules))

    def replay(self, world_revision: int | None) -> Projection:
        """Fold the log with no snapshot, so that every event is checked against the digest."""
        store, run = self._store, self._run
        require_revision(run, world_revision)
        with self.user_errors():
            projection = self.beginning().forget_agents()
            if world_revision not in (None, run.world_revision):
                return self.checked(catch_up(store, projection, run.length, world_revision or 0))
            if not self._edited and 0 < run.state_length < run.length:
                self.checked(catch_up(store, projection, run.state_length))
            return self.checked(reach(store, projection, run.position))

    def metrics(self) -> Iterator[Metric]:
        with self.user_errors(_NO_METRICS):
            projection = self.beginning()
            yield from metrics_by_tick(self._store, projection, self._run.length)
            self.checked(projection)

    def played_metrics(self) -> list[Metric]:
        """For keeping, where no warning goes with them. So this raises if they may not be those that were played."""
        if self._edited:
            raise InvalidInput(
                "code_changed", f"{', '.join(self._edited)} has changed or gone since the run."
            )
        if not self.rules.overrides("metrics"):
            return []
        with self.user_errors(_NO_METRICS), deadline(self._run.limits.world_timeout_s):
            projection = self.beginning().forget_agents()
            found = list(metrics_by_tick(self._store, projection, self._run.length))
            if self._differs(projection):
                raise InvalidInput("invalid_world", disagreement(self._run.name, [], has_stored=False))
        return found

    def checked(self, projection: Projection) -> Projection:
        if self._differs(projection):
            warnings.warn(
                disagreement(self._run.name, self._edited, has_stored=bool(self.spec.bundle)), stacklevel=4
            )
        return projection

    @contextmanager
    def user_errors(self, what_failed: str = "The log cannot be folded.") -> Iterator[None]:
        try:
            with user_errors(what_failed):
                yield
        except InvalidInput as error:
            if not (self._edited and self.spec.bundle) or self.spec.needs_consent:
                raise
            message = f"{error}\n{', '.join(self._edited)} has changed since the run. {_USE_STORED}"
            raise InvalidInput(error.code, message) from error.__cause__

    def _differs(self, projection: Projection) -> bool:
        played = self._played_fingerprint(projection.runtime.length)
        return bool(played) and played != projection.fingerprint()

    def _played_fingerprint(self, length: int) -> str:
        if length == self._run.state_length:
            return self._run.state_fingerprint
        if not (self._edited and self.spec.bundle):
            return ""
        try:
            played = Projection(
                self._run.uid, self.spec, rules_of(self.spec, self._as_played)
            ).forget_agents()
            return catch_up(self._store, played, length).fingerprint()
        except Exception:  # The edit may be what mends it.
            return ""


_NO_METRICS = "The metrics cannot be worked out."
_USE_STORED = 'For the code that was played, add --stored-code, or open the run with code="stored".'


def metrics_by_tick(store: Store, projection: Projection, length: int) -> Iterator[Metric]:
    for tick, _ in enumerate(ticks(store, projection, length)):
        yield from ((tick, *metric) for metric in projection.metrics().items())


def disagreement(name: str, edited: Sequence[str], *, has_stored: bool) -> str:
    problem = f"This state of {name} is not the one that was played"
    if edited:
        return (
            f"{problem}, because {', '.join(edited)} has changed. {_USE_STORED if has_stored else ''}".strip()
        )
    return (
        f"{problem}, although its code is the same. The world may depend on the order of a set, a clock, a file "
        "or the environment. `hortus.testing.run` can usually find the line."
    )


def require_revision(run: Header, at: int | None) -> None:
    if at is not None and not 0 <= at <= run.world_revision:
        raise InvalidInput(
            "unknown_revision", f"{run.name} has the revisions 0 to {run.world_revision}, not {at}."
        )
