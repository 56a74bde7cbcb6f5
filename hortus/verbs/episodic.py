"""The base class and helpers of the verbs that play episodes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple

from msgspec.structs import replace
from pydantic import Field

from contracts.spec import Limits, Mode, RunSpec
from hortus.recipes.configs import SimulationConfig
from hortus.recipes.tool import TConfig, Tool

_SPEC_FIELDS = {"seed", "mode", "max_ticks"}


class EpisodicTool(Tool[TConfig], Generic[TConfig]):
    run: str | None = None
    seed: int = Field(default=0, ge=-(2**63), lt=2**63)
    mode: Mode = "lockstep"
    max_ticks: int | None = Field(default=None, ge=1, le=10**9)
    limits: Limits = Limits()

    def simulation(self, config: SimulationConfig | RunSpec) -> SimulationConfig:
        if isinstance(config, RunSpec):
            return SimulationConfig(name=self.system.recipe, env=config, max_time_s=None)
        return config

    def spec_changes(self) -> dict[str, Any]:
        """Returns the spec fields that the user set. The others keep the recipe's values."""
        return {name: getattr(self, name) for name in _SPEC_FIELDS & self.model_fields_set}


class Series(NamedTuple):
    """The episodes of one simulation, before a policy is chosen."""

    name: str
    spec: RunSpec
    first_seed: int
    episodes: int
    max_time_s: float | None
    conditions: Mapping[str, Any] | None = None


def series_of(
    simulations: Sequence[SimulationConfig], episodes: int | None = None, **spec_changes: Any
) -> Iterator[Series]:
    """Yields a Series for each simulation. Seeds continue from one to the next, so no two episodes share one."""
    before = 0
    for simulation in simulations:
        spec, count = replace(simulation.run_spec(), **spec_changes), episodes or simulation.num_episodes
        yield Series(simulation.name, spec, spec.seed + before, count, simulation.max_time_s)
        before += count
