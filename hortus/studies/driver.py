"""The driver of `hortus sim`."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Self

from msgspec.structs import replace

from contracts.stored_spec import StoredSpec
from hortus.runs.driver import Driver, DriverContext, Report, only_limits
from hortus.runs.handle import Handle
from hortus.studies import episodes, statistics
from hortus.studies.schedule import Matchup, Schedule


class Sim(Driver, frozen=True):
    kind: ClassVar[str] = "sim"

    matchups: tuple[Matchup, ...]
    at_once: int | None

    def drive(self, context: DriverContext) -> None:
        episodes.play(context, Schedule(self.matchups), self.at_once)

    def report(self, run: Handle) -> Report:
        return statistics.report(run.store, run.header(), Schedule(self.matchups))

    def with_settings(self, settings: Mapping[str, str], run: Handle) -> Self:
        if settings:
            raise only_limits(run.name, sorted(settings), " For other episodes, start another sim.")
        return self

    def map_specs(self, change: Callable[[StoredSpec], StoredSpec]) -> Self:
        matchups = tuple(replace(each, spec=each.spec.map(change)) for each in self.matchups)
        return replace(self, matchups=matchups)
