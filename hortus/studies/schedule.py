"""The episodes that a study will play. They are stored in its run, so that resuming needs no recipe."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from bus.storage.compression import pack, unpack
from contracts.encoding import Strict, decode, encode
from contracts.spec import CacheMode
from contracts.stored_spec import StoredSpec

Value = bool | int | float | str | None
Conditions = dict[str, Value]
CellId = tuple[frozenset[tuple[str, Value]], int]

_SPECS = msgspec.json.Decoder(StoredSpec)


class PackedSpec(Strict, frozen=True):
    """A compressed spec. A schedule holds many specs, and each lists all its agents."""

    data: bytes

    @classmethod
    def of(cls, spec: StoredSpec) -> Self:
        return cls(pack(encode(spec)))

    def unpacked(self) -> StoredSpec:
        return decode(unpack(self.data), _SPECS)

    def map(self, change: Callable[[StoredSpec], StoredSpec]) -> Self:
        changed = change(spec := self.unpacked())
        return self if changed == spec else self.of(changed)


class Matchup(Strict, frozen=True, omit_defaults=True):
    """Episodes that differ only in their seeds. `simulation` and `policy_uri` label them in a report.

    conditions: their value for each key of the grid. Release 0.1.0 stored none, and nor does a training.
    seeds: each one's seed, by its key. Without it, there are `episodes` seeds in a row from `first_seed`.
    """

    simulation: str
    policy_uri: str
    spec: PackedSpec
    first_seed: int
    episodes: int
    max_time_s: float | None
    conditions: Conditions | None = None
    seeds: dict[str, int] | None = None


class ScheduledEpisode(NamedTuple):
    """One episode to play. Its result is recorded under `key`, which stays the same across resumes."""

    key: str
    matchup: Matchup
    seed: int

    @property
    def conditions(self) -> Conditions:
        own = self.matchup
        labels: Conditions = {"simulation": own.simulation, "policy_uri": own.policy_uri}
        return labels if own.conditions is None else own.conditions

    @property
    def cell(self) -> CellId:
        return frozenset(self.conditions.items()), self.seed

    def spec(self) -> StoredSpec:
        return replace(self.matchup.spec.unpacked(), seed=self.seed)


class Schedule(NamedTuple):
    """`label` prefixes each episode's key, so that one run can have several schedules.

    retired: episodes that count for their cost alone, since their cells were played again or left the grid.
    """

    matchups: Sequence[Matchup]
    label: str = "e"
    retired: Sequence[Matchup] = ()
    cache: CacheMode = False

    def episodes(self) -> Iterator[ScheduledEpisode]:
        number = 0
        for matchup in self.matchups:
            for key, seed in (matchup.seeds or {}).items():
                yield ScheduledEpisode(key, matchup, seed)
            for seed in range(matchup.first_seed, matchup.first_seed + matchup.episodes):
                yield ScheduledEpisode(f"{self.label}{number}", matchup, seed)
                number += 1

    def retired_episodes(self) -> list[ScheduledEpisode]:
        """The latest come first."""
        return sorted(Schedule(self.retired).episodes(), key=lambda each: -number_of(each.key))


def number_of(key: str) -> int:
    return int(key.rpartition("e")[2])


def grouped(episodes: Iterable[ScheduledEpisode]) -> tuple[Matchup, ...]:
    """The matchups of just these episodes, which keep their keys."""
    found: dict[object, tuple[Matchup, dict[str, int]]] = {}
    for episode in episodes:
        own = episode.matchup
        alike = episode.cell[0], own.simulation, own.policy_uri, own.spec, own.max_time_s
        found.setdefault(alike, (own, {}))[1][episode.key] = episode.seed
    return tuple(replace(own, first_seed=0, episodes=0, seeds=seeds) for own, seeds in found.values())


def described(conditions: Conditions) -> str:
    return " ".join(f"{key}={value}" for key, value in conditions.items())
