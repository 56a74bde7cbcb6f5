"""The verb that plays one episode."""

from typing import Any

from msgspec.structs import replace

from contracts.spec import RunSpec
from hortus.recipes import SimulationConfig
from hortus.recipes.episodic import EpisodicTool, with_policy


class PlayTool(EpisodicTool[SimulationConfig | RunSpec]):
    """Play one episode of a simulation, or a run that the recipe spells out."""

    policy_uri: str = "fake://"

    def spec(self) -> RunSpec:
        spec = replace(self.simulation(self.config).run_spec(), **self.spec_changes())
        return with_policy(spec, self.policy_uri) if "policy_uri" in self.model_fields_set else spec

    def _shown(self) -> dict[str, Any]:
        spec = self.spec()
        if isinstance(self.config, RunSpec):
            return {"config": spec, "run": self.run, "limits": self.limits}
        return super()._shown() | {"max_ticks": spec.max_ticks}

    def invoke(self, args: dict[str, str]) -> int:
        from hortus.cli.playing import play  # A dry run needs no Redis client.

        system = self.system
        return play(
            self.spec(),
            name=self.run,
            label=system.recipe,
            limits=self.limits,
            data_dir=system.data_dir,
            redis_url=system.redis_url,
            as_json=system.as_json,
            pool=system.pool,
            detach=system.detach,
            workers=system.workers,
        )
