"""The verb that compares policies over many episodes."""

import json
from itertools import product
from math import prod
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from contracts.errors import InvalidInput
from contracts.spec import RunSpec, with_policy
from hortus.recipes import SimulationConfig
from hortus.recipes.runner import overridden
from hortus.verbs.episodic import EpisodicTool, Series, series_of

_MOST_VARIANTS = 1_000
_UNSWEEPABLE = ("run", "builder", "suite", "policy_uris", "at_once", "limits", "sweep", "system")

# A swept value can be parsed only when its key's type is known, so items of a JSON list go back to text.
_Text = Annotated[str, BeforeValidator(lambda item: item if isinstance(item, str) else json.dumps(item))]


class SimTool(EpisodicTool[list[SimulationConfig] | SimulationConfig | RunSpec]):
    """Play each simulation with each policy. With no `policy_uris`, agents keep the recipe's."""

    policy_uris: list[str] = Field(default_factory=list)
    episodes: int | None = Field(default=None, ge=1, le=1_000_000)
    at_once: int | None = Field(default=None, ge=1, le=1_000)
    max_time_s: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    sweep: dict[str, list[_Text]] = Field(default_factory=dict)

    _dotted_key_fields: ClassVar[tuple[str, ...]] = ("sweep",)

    def suite(self) -> list[Series]:
        """Returns the simulations, once for each combination of swept values. All combinations use the same seeds."""
        self._check_sweep()
        suite = []
        for values in product(*map(dict.fromkeys, self.sweep.values())):
            settings = dict(zip(self.sweep, values, strict=True))
            label = "".join(f" {key}={text}" for key, text in settings.items())
            suite += [each._replace(name=each.name + label) for each in self._variant(settings)]
        return suite

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"simulations": [series.name for series in self.suite()]}

    def invoke(self, args: dict[str, str]) -> int:
        from bus.connection.location import Location  # A dry run needs no Redis client.
        from hortus.console.foreground import start
        from hortus.runs.handle import made_up_name
        from hortus.runs.options import ResumeOptions
        from hortus.spec.pin import pin_driven
        from hortus.spec.validate import checked_limits
        from hortus.studies.driver import Sim
        from hortus.verbs.matchups import matchups, resolved

        system, limits = self.system, checked_limits(self.limits)
        options = ResumeOptions(system.workers, system.pool, system.detach, Sim.kind)
        location = Location(system.data_dir, system.redis_url)
        rivals = [resolved(uri, location.data_dir) for uri in dict.fromkeys(self.policy_uris)]
        sim = Sim(matchups(self.suite(), rivals, limits, location.data_dir), self.at_once)
        name = made_up_name(f"{system.recipe}-sim") if self.run is None else self.run
        return start(name, pin_driven(Sim.kind, sim), limits, location, options, as_json=system.as_json)

    def _variant(self, settings: dict[str, str]) -> list[Series]:
        tool = overridden(self, settings)
        simulations = tool.config if isinstance(tool.config, list) else [tool.simulation(tool.config)]
        suite = list(series_of(simulations, tool.episodes, **tool.spec_changes()))
        if "max_time_s" in tool.model_fields_set:
            return [each._replace(max_time_s=tool.max_time_s) for each in suite]
        return suite

    def _played(self, settings: dict[str, str]) -> list[Series]:
        """Returns a variant without the details that do not affect its episodes, for comparison with another."""
        return [
            each._replace(name="", spec=with_policy(each.spec, None) if self.policy_uris else each.spec)
            for each in self._variant(settings)
        ]

    def _check_sweep(self) -> None:
        for key, values in self.sweep.items():
            if key.partition(".")[0] in _UNSWEEPABLE:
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
        firsts = {key: values[0] for key, values in self.sweep.items()}
        for key, values in self.sweep.items():
            other = next((value for value in values if value != values[0]), None)
            if other is not None and self._played(firsts) == self._played(firsts | {key: other}):
                raise InvalidInput(
                    "bad_sweep",
                    f"{key}={values[0]} and {key}={other} would play the same episodes. Leave out the key "
                    "that overrules it, such as max_ticks, episodes or policy_uris, or leave out this sweep.",
                )
