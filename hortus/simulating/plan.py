"""What a set will play. It is stored in the set's run, so that resuming needs no recipe."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from bus.packing import pack, unpack
from contracts.encoding import Strict, decode, encode
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from hortus import pinning

_SPECS = msgspec.json.Decoder(PinnedSpec)


class Packed(Strict, frozen=True):
    """A spec, compressed: a plan has many, and each lists all its agents."""

    data: bytes

    @classmethod
    def of(cls, spec: PinnedSpec) -> Self:
        return cls(pack(encode(spec)))

    def unpacked(self) -> PinnedSpec:
        return decode(unpack(self.data), _SPECS)

    def repinned(self, limits: Limits) -> Self:
        """The same spec, with its code as the files now have it."""
        return self.of(pinning.repin(self.unpacked(), limits))


class Matchup(Strict, frozen=True):
    """One simulation with one policy. Its episodes have the seeds from `first_seed` on."""

    simulation: str
    policy_uri: str
    spec: Packed
    first_seed: int
    episodes: int
    max_time_s: float | None


class Fixture(NamedTuple):
    """One episode to be played. `key` is the same at each resume, and its result is noted under it."""

    key: str
    matchup: Matchup
    seed: int

    def spec(self) -> PinnedSpec:
        return replace(self.matchup.spec.unpacked(), seed=self.seed)


class Plan(NamedTuple):
    """`label` starts each key, which keeps apart the plans of one run."""

    matchups: Sequence[Matchup]
    label: str = "e"

    def fixtures(self) -> Iterator[Fixture]:
        number = 0
        for matchup in self.matchups:
            for seed in range(matchup.first_seed, matchup.first_seed + matchup.episodes):
                yield Fixture(f"{self.label}{number}", matchup, seed)
                number += 1
