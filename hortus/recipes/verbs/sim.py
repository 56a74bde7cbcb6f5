"""The verb that compares policies over many episodes."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from pydantic import Field

from contracts.errors import InvalidInput
from contracts.spec import RunSpec
from hortus.recipes import SimulationConfig
from hortus.recipes.episodic import EpisodicTool, Series, series_of
from hortus.recipes.runner import overridden

_MOST_VARIANTS = 1_000
_OF_THE_WHOLE_SET = ("run", "policy_uris", "at_once", "limits", "sweep", "system")


class SimTool(EpisodicTool[list[SimulationConfig] | SimulationConfig | RunSpec]):
    """Play each simulation with each policy. With no `policy_uris`, agents keep the recipe's."""

    policy_uris: list[str] = Field(default_factory=list)
    episodes: int | None = Field(default=None, ge=1, le=1_000_000)
    at_once: int | None = Field(default=None, ge=1, le=1_000)
    sweep: dict[str, list[str]] = Field(default_factory=dict)

    def suite(self) -> list[Series]:
        """The simulations, once for each combination of the sweep's values. Those share their seeds."""
        self._check_sweep()
        suite = []
        for values in product(*map(dict.fromkeys, self.sweep.values())):
            settings = dict(zip(self.sweep, values, strict=True))
            label = "".join(f" {key}={text}" for key, text in settings.items())
            suite += [each._replace(name=each.name + label) for each in overridden(self, settings)._series()]
        return suite

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"simulations": [series.name for series in self.suite()]}

    def invoke(self, args: dict[str, str]) -> int:
        from bus.location import Location  # A dry run needs no Redis client.
        from hortus import pinning
        from hortus.checking import checked_limits
        from hortus.cli.playing import start
        from hortus.handle import made_up_name
        from hortus.recipes.matching import matchups, resolved
        from hortus.simulating.driver import Sim
        from hortus.watching import Serving

        system, limits = self.system, checked_limits(self.limits)
        location = Location(system.data_dir, system.redis_url)
        rivals = [resolved(uri, location.data_dir) for uri in dict.fromkeys(self.policy_uris)]
        sim = Sim(matchups(self.suite(), rivals, limits, location.data_dir), self.at_once)
        name = made_up_name(f"{system.recipe}-sim") if self.run is None else self.run
        serving = Serving(system.workers, system.pool, system.detach)
        return start(
            name, pinning.pin_driven(Sim.kind, sim), limits, location, serving, as_json=system.as_json
        )

    def _series(self) -> Iterator[Series]:
        config = self.config
        if isinstance(config, RunSpec):
            config = [SimulationConfig(name=self.system.recipe, env=config, max_time_s=None)]
        simulations = config if isinstance(config, list) else [config]
        adjusted = [each.model_copy(update={"env": self.adjusted(each.run_spec())}) for each in simulations]
        return series_of(adjusted, self.episodes)

    def _check_sweep(self) -> None:
        for key, values in self.sweep.items():
            if key.partition(".")[0] in _OF_THE_WHOLE_SET:
                raise InvalidInput(
                    "bad_sweep", f"{key} is of the whole set, and cannot be swept. Write {key}=VALUE."
                )
            if not values:
                raise InvalidInput("bad_sweep", f"sweep.{key} has no values. Write sweep.{key}=A,B.")
        if (variants := prod(map(len, self.sweep.values()))) > _MOST_VARIANTS:
            raise InvalidInput(
                "bad_sweep",
                f"The sweep has {variants:,} combinations, and the limit is {_MOST_VARIANTS:,}. Split it.",
            )
