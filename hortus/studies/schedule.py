"""The episodes that a study will play. They are stored in its run, so that resuming needs no recipe."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from bus.storage.compression import pack, unpack
from contracts.encoding import Strict, decode, encode
from contracts.stored_spec import StoredSpec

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


class Matchup(Strict, frozen=True):
    """One simulation with one policy. Its episodes have consecutive seeds, starting at `first_seed`."""

    simulation: str
    policy_uri: str
    spec: PackedSpec
    first_seed: int
    episodes: int
    max_time_s: float | None


class ScheduledEpisode(NamedTuple):
    """One episode to play. Its result is recorded under `key`, which stays the same across resumes."""

    key: str
    matchup: Matchup
    seed: int

    def spec(self) -> StoredSpec:
        return replace(self.matchup.spec.unpacked(), seed=self.seed)


class Schedule(NamedTuple):
    """A list of matchups. `label` prefixes each episode's key, so that one run can have several schedules."""

    matchups: Sequence[Matchup]
    label: str = "e"

    def episodes(self) -> Iterator[ScheduledEpisode]:
        number = 0
        for matchup in self.matchups:
            for seed in range(matchup.first_seed, matchup.first_seed + matchup.episodes):
                yield ScheduledEpisode(f"{self.label}{number}", matchup, seed)
                number += 1
