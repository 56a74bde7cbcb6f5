"""The driver of a study."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import ClassVar, Self

from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.spec import CacheMode
from contracts.stored_spec import StoredSpec
from hortus.runs.consent import built_in_driver
from hortus.runs.driver import Driver, DriverContext, Report, only_limits
from hortus.runs.handle import Handle
from hortus.studies import episodes, statistics
from hortus.studies.cells import Cell, read_cells
from hortus.studies.schedule import Matchup, Schedule, grouped


class Sim(Driver, frozen=True, omit_defaults=True):
    """`retired` and `cache` are as in a `Schedule`.

    replayed_from: the number of the first episode of a replay of all cells, which goes on if it is asked for again.
    """

    kind: ClassVar[str] = "sim"
    most_bytes: ClassVar[int] = 256 << 20

    matchups: tuple[Matchup, ...]
    at_once: int | None
    cache: CacheMode = False
    retired: tuple[Matchup, ...] = ()
    replayed_from: int | None = None

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.matchups, retired=self.retired, cache=self.cache)

    def drive(self, context: DriverContext) -> None:
        episodes.play(context, self.schedule, self.at_once)

    def report(self, run: Handle) -> Report:
        return statistics.report(run.store, run.header(), self.schedule)

    def with_settings(self, settings: Mapping[str, str], run: Handle) -> Self:
        if settings:
            advice = " For more episodes, repeat the command that began it, with those and the same name."
            raise only_limits(run.name, sorted(settings), advice)
        return self

    def with_cache(self, mode: CacheMode) -> Self:
        return replace(self, cache=mode)

    def map_specs(self, change: Callable[[StoredSpec], StoredSpec]) -> Self:
        def changed(matchups: tuple[Matchup, ...]) -> tuple[Matchup, ...]:
            return tuple(replace(each, spec=each.spec.map(change)) for each in matchups)

        return replace(self, matchups=changed(self.matchups), retired=changed(self.retired))

    def with_new_code(self, change: Callable[[StoredSpec], StoredSpec], run: Handle) -> Self:
        """A cell with a result keeps the code that gave it, so that a later call can tell that it has changed."""
        if run.header().schema_version == 1:  # It cannot grow, and release 0.1.0 must be able to read it.
            return self.map_specs(change)
        cells = read_cells(run.store, run.header(), self.schedule.episodes())
        changed = cache(lambda spec: spec.map(change))
        now = [
            episode
            if result
            else episode._replace(matchup=replace(episode.matchup, spec=changed(episode.matchup.spec)))
            for episode, _, result in cells
        ]
        return self if now == [cell.episode for cell in cells] else replace(self, matchups=grouped(now))


def sim_in(spec: StoredSpec, name: str) -> Sim:
    if isinstance(driver := built_in_driver(spec), Sim):
        return driver
    raise InvalidInput("not_a_study", f"{name} is no study and no sim. Open it with hortus.open({name!r}).")


def cells_of(study: Handle) -> list[Cell]:
    return read_cells(study.store, study.header(), sim_in(study.spec(), study.name).schedule.episodes())
