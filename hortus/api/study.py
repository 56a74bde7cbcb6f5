"""`hortus.study` and the class `hortus.Study`. Every name here is public, and is kept in all later releases."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import InvalidInput
from contracts.spec import CacheMode, Limits, RunSpec
from contracts.status import ShownStatus
from hortus.api.display import card
from hortus.api.inquiring import Inquiring
from hortus.api.run import Run
from hortus.console.progress import watching
from hortus.console.remedies import remedy_in_python
from hortus.runs import lookup
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions, Watcher
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.runs.summary import Waiting
from hortus.spec.validate import check_location, checked_limits, require_type
from hortus.studies import comparison, growth, sharing, tables
from hortus.studies.cells import Cell, Spent, caveats, distinct, holds_of, spent_on
from hortus.studies.driver import Sim, cells_of, sim_in
from hortus.studies.folding import Folder
from hortus.studies.grid import matchups_of
from hortus.studies.schedule import Matchup
from hortus.text import spending
from workers.usercode import loader

if TYPE_CHECKING:
    import pandas


class Study(Inquiring):
    """Conditions times seeds, each cell an ordinary run. `hortus.study` and `hortus.load` give one."""

    def __init__(self, handle: Handle, given: Iterable[Matchup] = (), cache: CacheMode | None = None) -> None:
        self._handle, self._folder, self._cache = handle, Folder(handle, given), cache

    def __repr__(self) -> str:
        return f"<Study {self.name}: {self._facts(cells_of(self._handle))}>"

    def _repr_html_(self) -> str:
        cells, groups = cells_of(self._handle), dict[object, list[Cell]]()
        for cell in cells:
            groups.setdefault(cell.episode.cell[0], []).append(cell)
        keys = list(cells[0].episode.conditions)
        rows: list[list[object]] = [[*keys, "cells done", "cost"]]
        for own in groups.values():
            done = f"{sum(cell.result is not None for cell in own):,} of {len(own):,}"
            cost = f"${Spent().plus(cell.run or cell.result for cell in own).usd:,.4f}"
            rows.append([*map(own[0].episode.conditions.get, keys), done, cost])
        return card(f"Study {self.name}", self._facts(cells), self.waiting, rows)

    @property
    def name(self) -> str:
        return self._handle.name

    @property
    def status(self) -> ShownStatus:
        return self._handle.summary().status

    @property
    def waiting(self) -> list[Waiting]:
        """The study's own holds, such as that of its budget, and those of its episodes."""
        return holds_of(self._handle.store, self._handle.header(), cells_of(self._handle))

    @property
    def tokens(self) -> int:
        return self._spent(cells_of(self._handle)).tokens

    @property
    def cost_usd(self) -> float:
        """What all its episodes have cost, with those that were played again since. Interviews have their own."""
        return round(self._spent(cells_of(self._handle)).usd, 12)

    @property
    def runs(self) -> list[Run]:
        """The run of each cell that has begun, in the order of the table `episodes`."""
        return [Run(self._handle.other(cell.run)) for cell in cells_of(self._handle) if cell.run]

    def table(self, name: tables.Name) -> Iterator[dict[str, Any]]:
        """The rows of `episodes`, `events`, `decisions`, `steps` or `metrics`, each with its run and its cell."""
        return tables.table(self._handle, name, self._folder).records()

    def to_pandas(self, name: tables.Name = "episodes") -> "pandas.DataFrame":
        """One of the study's tables, as a data frame."""
        return tables.frame(self._handle, name, self._folder)

    def compare(
        self, metric: str | Callable[[Any], float] = "reward", by: str | None = None
    ) -> list[dict[str, Any]]:
        """A row for each combination of conditions, with its mean and its paired difference from the first.

        metric: the name of a metric, whose last value counts, or a function of an episode's last state.
        by: compare along this key alone, with all other conditions equal.
        """
        return comparison.compare(self._handle, self._folder, metric, by)

    def export(self, file: str | os.PathLike[str]) -> None:
        """Write the study to one file, with its episodes, code, interviews and labels."""
        require_type("file", file, str | os.PathLike, "a path")
        for omission in sharing.export(self._handle, Path(file), self._folder):
            warnings.warn(omission, stacklevel=2)

    def resume(
        self,
        *,
        accept_code: bool = False,
        limits: Limits | None = None,
        cache: CacheMode | None = None,
        workers: int = 1,
        pool: str | None = None,
        progress: bool = True,
    ) -> "Study":
        """Go on until every cell has a result, or the study pauses. The options are those of `Run.resume`."""
        loader.stop_if_importing()
        self._cache = self._cache if cache is None else cache
        with watching(self._handle.load, shown=progress) as watcher:
            options = ResumeOptions(workers, pool, kind=Sim.kind, limits=limits, cache=cache, watcher=watcher)
            resume_run(self._handle.writable(), options.but(accept_code=accept_code))
        self._warn_if_unfinished(watcher)
        return self

    def _spent(self, cells: list[Cell]) -> Spent:
        schedule = sim_in(self._handle.spec(), self.name).schedule
        return spent_on(self._handle.store, self._handle.header(), schedule, cells)

    def _facts(self, cells: list[Cell]) -> str:
        spent, done = self._spent(cells), sum(cell.result is not None for cell in cells)
        return f"{self.status}, {done:,} of {len(cells):,} cells done{spending(spent.tokens, spent.usd)}"

    def _warn_if_unfinished(self, watcher: Watcher) -> None:
        run, cells = self._handle.header(), cells_of(self._handle)
        for hold in distinct(holds_of(self._handle.store, run, cells)):
            advice = remedy_in_python(hold, "study")
            watcher.warn(f"{hold.run} is paused. {hold.message}\n{hold.traceback}{advice}")
        for caveat in caveats(self.name, cells):
            watcher.warn(caveat)


def study(
    name: str,
    build: Callable[..., RunSpec] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    seeds: Iterable[int] | None = None,
    *,
    replay: Literal["changed", "all"] | None = None,
    cache: CacheMode = False,
    limits: Limits | None = None,
    accept_code: bool = False,
    at_once: int | None = None,
    workers: int = 1,
    pool: str | None = None,
    progress: bool = True,
    code: Literal["files", "stored"] = "files",
    data_dir: str | os.PathLike[str] | None = None,
    redis_url: str | None = None,
) -> Study:
    """Play each cell that has no result yet. With a name alone, open the study or the sim of that name.

    build: gets a value for each key of the grid, and `seed` if it has that parameter. It returns the cell's RunSpec.
    grid: the values of each condition. Every combination is played with every seed.
    seeds: each replaces the seed of the spec. By default there is one, 0.
    replay: also play again the cells whose code or spec has changed, or all. Their earlier runs are kept.
    limits: for all the episodes together. By default a study keeps those that it has.
    accept_code: let cells that have begun go on with changed code.
    at_once: how many episodes are played at a time.
    code: with "stored", work out the metrics with the code that was played, and not with today's.

    The other options are those of `hortus.run`.
    """
    loader.stop_if_importing()
    check_location(data_dir, redis_url)
    catalogue.require_run_name(name)
    lookup.require_code_choice(code)
    if replay not in (None, "changed", "all"):
        raise InvalidInput("invalid_option", f'replay must be "changed" or "all", not {replay!r:.60}.')
    if at_once is not None and not (isinstance(at_once, Integral) and 1 <= at_once <= 1000):
        raise InvalidInput("invalid_option", f"at_once must be from 1 to 1,000, not {at_once!r:.60}.")
    if build is None:
        if any(each is not None for each in (grid, seeds, replay, limits)) or accept_code:
            raise InvalidInput(
                "invalid_option",
                "With no function to build its cells, a study is only opened. Give that function, or go on with "
                f"hortus.study({name!r}).resume().",
            )
        sim_in(
            (handle := lookup.opened(name, data_dir, redis_url, stored_code=code == "stored")).spec(), name
        )
        return Study(handle, cache=cache or None)
    location = Location(data_dir, redis_url)
    options = ResumeOptions(workers, pool, kind=Sim.kind, accept_code=accept_code, limits=limits, cache=cache)
    matchups = matchups_of(
        build, grid, [0] if seeds is None else seeds, checked_limits(limits), location.data_dir
    )
    wanted = Sim(matchups, at_once and int(at_once), cache)
    with watching(loader.load, shown=progress) as watcher:
        try:
            handle = growth.play(Server(location), name, wanted, options.but(watcher=watcher), replay)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("Nothing is lost. To go on, call hortus.study again in the same way.")
            raise
    handle.stored_code = code == "stored"
    played = Study(handle, () if handle.stored_code else matchups, cache)
    played._warn_if_unfinished(watcher)
    return played
