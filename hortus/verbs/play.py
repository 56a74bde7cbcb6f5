"""The verb that plays one episode."""

from collections.abc import Callable
from typing import Any, ClassVar

from msgspec.structs import replace

from contracts.spec import CacheMode, RunSpec, with_policy
from hortus.recipes import SimulationConfig
from hortus.spec.validate import checked_limits
from hortus.verbs.episodic import EpisodicTool


class PlayTool(EpisodicTool[SimulationConfig | RunSpec]):
    """Plays one episode of a simulation, or of a RunSpec that the recipe returns."""

    policy_uri: str = "fake://"
    cache: CacheMode = False

    _yielding_fields: ClassVar[tuple[str, ...]] = ("cache",)

    def spec(self) -> RunSpec:
        spec = replace(self.simulation(self.config).run_spec(), **self.spec_changes())
        return with_policy(spec, self.policy_uri) if "policy_uri" in self.model_fields_set else spec

    def _shown(self) -> dict[str, Any]:
        spec = self.spec()
        if isinstance(self.config, RunSpec):
            return {"config": spec, "run": self.run, "limits": self.limits, "cache": self.cache}
        return super()._shown() | {"max_ticks": spec.max_ticks}

    def invoke(self, args: dict[str, str]) -> int:
        from hortus.runs.handle import made_up_name  # A dry run needs no Redis client.

        return self._play(made_up_name(self.system.recipe) if self.run is None else self.run)

    def _play(self, name: str, report: Callable[[Any], Any] = lambda run: None) -> int:
        from bus.connection.location import Location
        from hortus.console.foreground import start
        from hortus.runs.options import ResumeOptions
        from hortus.runs.reply_cache import with_cache
        from hortus.spec.pin import pin

        system, limits = self.system, checked_limits(self.limits)
        location = Location(system.data_dir, system.redis_url)
        options = ResumeOptions(system.workers, system.pool, system.detach)
        pinned = pin(self.spec(), limits, data_dir=location.data_dir)
        spec, load = with_cache(pinned.spec, self.cache) if self.cache else pinned.spec, pinned.load
        return start(name, spec, limits, location, options, load=load, as_json=system.as_json, report=report)
