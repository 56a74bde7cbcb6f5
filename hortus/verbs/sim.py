"""The verb that compares policies over many episodes."""

import json
from collections.abc import Container
from contextlib import suppress
from functools import partial
from itertools import product
from math import prod
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from pydantic import BeforeValidator, Field

from contracts.errors import InvalidInput
from contracts.spec import CacheMode, RunSpec, with_policy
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
    cache: CacheMode = False
    replay: Literal["changed", "all"] | None = None

    _yielding_fields: ClassVar[tuple[str, ...]] = ("cache", "replay")
    _dotted_key_fields: ClassVar[tuple[str, ...]] = ("sweep",)

    def suite(self) -> list[Series]:
        """Returns the simulations, once for each combination of swept values. All combinations use the same seeds."""
        self._check_sweep()
        suite, shown = [], {key: _as_column(texts) for key, texts in self.sweep.items()}
        for values in product(*map(dict.fromkeys, self.sweep.values())):
            settings = dict(zip(self.sweep, values, strict=True))
            label = "".join(f" {key}={text}" for key, text in settings.items())
            swept = {key: shown[key][text] for key, text in settings.items()}
            for each in self._variant(settings):
                suite.append(
                    each._replace(name=each.name + label, conditions={"simulation": each.name} | swept)
                )
        return suite

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"simulations": [series.name for series in self.suite()]}

    def invoke(self, args: dict[str, str]) -> int:
        from bus.connection.location import Location  # A dry run needs no Redis client.
        from bus.storage import catalogue
        from hortus.console.foreground import serve
        from hortus.runs.handle import made_up_name
        from hortus.runs.options import ResumeOptions
        from hortus.runs.server import Server
        from hortus.spec.loaders import load_as_played
        from hortus.spec.validate import checked_limits
        from hortus.studies import growth
        from hortus.studies.columns import TAKEN
        from hortus.studies.driver import Sim
        from hortus.verbs.matchups import matchups, resolved

        system, limits = self.system, checked_limits(self.limits)
        options = ResumeOptions(system.workers, system.pool, system.detach, Sim.kind)
        options = options.but(limits=limits if "limits" in self.model_fields_set else None)
        location = Location(system.data_dir, system.redis_url)
        rivals = [resolved(uri, location.data_dir) for uri in dict.fromkeys(self.policy_uris)]
        suite = [_with_keys_apart_from(TAKEN, series) for series in self.suite()]
        sim = Sim(matchups(suite, rivals, limits, location.data_dir), self.at_once, self.cache)
        name = made_up_name(f"{system.recipe}-sim") if self.run is None else self.run
        catalogue.require_run_name(name)
        play = partial(growth.play, server := Server(location), name, sim, replay=self.replay)
        return serve(server, name, options, load_as_played, play, as_json=system.as_json)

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


def _as_column(texts: list[str]) -> dict[str, Any]:
    """The swept values by their texts: as numbers or truth values if all are, and otherwise as they were typed."""
    for kind in (int, float, bool):
        with suppress(msgspec.ValidationError):
            values = {text: msgspec.convert(text.lower(), kind | None, strict=False) for text in texts}
            if len(set(values.values())) == len(values) and all(
                abs(it or 0) < 2**63 for it in values.values()
            ):
                return values
    return {text: text for text in texts}


def _with_keys_apart_from(columns: Container[str], series: Series) -> Series:
    own = (series.conditions or {}).items()
    return series._replace(
        conditions={f"sweep.{key}" if key in columns else key: value for key, value in own}
    )
