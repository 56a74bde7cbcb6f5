"""How each cell of a study stands. A cell is one combination of conditions with one seed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bus.connection.store import Store
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.holds import holds_of_each
from hortus.runs.artifacts import episode_prefix
from hortus.runs.driver import notes
from hortus.runs.summary import Waiting
from hortus.studies.schedule import Schedule, ScheduledEpisode, described

_MOST_NAMED = 12


class Result(Struct, frozen=True):
    """An episode's outcome. `reward` is the agents' mean at its last event, or None if the episode failed."""

    run: str
    simulation: str
    policy_uri: str
    seed: int
    status: str
    reward: float | None
    digest: str
    ticks: int
    decisions: int
    tokens: int
    cost_usd: float


class Cell(NamedTuple):
    """It has no `run` before it has begun, or if that was removed."""

    episode: ScheduledEpisode
    run: Header | None
    result: Result | None

    @property
    def counts(self) -> bool:
        return self.result is not None and self.result.status != "failed"


class Spent(NamedTuple):
    usd: float = 0
    tokens: int = 0
    decisions: int = 0

    def plus(self, episodes: Iterable[Result | Header | None]) -> "Spent":
        usd, tokens, decisions = self
        for each in filter(None, episodes):
            usd, tokens, decisions = usd + each.cost_usd, tokens + each.tokens, decisions + each.decisions
        return Spent(usd, tokens, decisions)


def read_cells(store: Store, study: Header, episodes: Iterable[ScheduledEpisode]) -> list[Cell]:
    # A result has the name that its run had then, which an import may have changed.
    names = {episode.key: (episode_prefix(study) + episode.key, episode) for episode in episodes}
    noted = notes(store, study.uid, list(names))
    uids = catalogue.find_each(store, [name for name, _ in names.values()])
    runs = dict(zip(uids, headers.read_each(store, list(uids.values())), strict=True))
    results = {key: msgspec.convert(value, Result) for key, value in noted.items()}
    return [
        Cell(episode, runs.get(name), replace(results[key], run=name) if key in results else None)
        for key, (name, episode) in names.items()
    ]


def spent_on(store: Store, study: Header, schedule: Schedule, cells: Iterable[Cell]) -> Spent:
    """What these cells have cost, together with the retired episodes."""
    retired = read_cells(store, study, schedule.retired_episodes())
    return Spent().plus(cell.run or cell.result for cell in (*cells, *retired))


def holds_of(store: Store, study: Header, cells: Iterable[Cell]) -> list[Waiting]:
    """The study's own holds, and then those of its episodes."""
    runs = [study, *(cell.run for cell in cells if cell.run and not cell.result)]
    found = zip(runs, holds_of_each(store, [run.uid for run in runs]), strict=True)
    return [Waiting.of(hold, run) for run, holds in found for hold in holds]


def distinct(holds: Sequence[Waiting]) -> list[Waiting]:
    """The first with each message, since one bug can hold many episodes."""
    firsts: dict[str, Waiting] = {}
    for hold in holds:
        firsts.setdefault(hold.message, hold)
    return list(firsts.values())


def caveats(study: str, cells: list[Cell]) -> Iterator[str]:
    """What a reader of the study's results must know, lest they take them for the whole."""
    concerned = defaultdict(list)
    for cell in cells:
        if caveat := _caveat(cell):
            concerned[caveat].append(cell.episode)
    for caveat, episodes in concerned.items():
        yield f"{len(episodes):,} of the {len(cells):,} cells of {study} {caveat}: {named(episodes)}."


def named(episodes: Iterable[ScheduledEpisode]) -> str:
    seeds = defaultdict(list)
    for episode in episodes:
        seeds[described(episode.conditions)].append(str(episode.seed))
    groups = (
        f"{label} with seed{'s' * (len(own) > 1)} {_first(own, ', ')}".removeprefix(" with ")
        for label, own in islice(seeds.items(), _MOST_NAMED + 1)
    )
    return _first(list(groups), "; ")


def _first(texts: list[str], separator: str) -> str:
    return separator.join(texts[:_MOST_NAMED]) + (" and more" if len(texts) > _MOST_NAMED else "")


def _caveat(cell: Cell) -> str | None:
    if cell.result is None:
        is_held = cell.run and cell.run.status == "paused"
        return "are held, and have no result" if is_held else "have no result yet"
    if cell.run is None:
        return "have a result, but their runs are not here"
    if cell.result.status == "cancelled":
        return "passed max_time_s, fell asleep or were cancelled, and count as they stood then"
    return "failed, and have no result" if cell.result.status == "failed" else None
