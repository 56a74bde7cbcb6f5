"""The verb that plays one episode."""

from typing import Any

from msgspec.structs import replace
from pydantic import Field

from contracts.spec import Limits, Mode, RunSpec
from hortus.recipes import SimulationConfig, Tool

SPEC_FIELDS = {"seed", "mode", "max_ticks"}


class PlayTool(Tool[SimulationConfig | RunSpec]):
    """Play one episode of a simulation, or a run that the recipe spells out."""

    run: str | None = None
    policy_uri: str = "fake://"
    seed: int = Field(default=0, ge=-(2**63), lt=2**63)
    mode: Mode = "lockstep"
    max_ticks: int | None = Field(default=None, ge=1, le=10**9)
    limits: Limits = Limits()

    def spec(self) -> RunSpec:
        """The recipe's run, changed only by the keys that were given."""
        spec = self.config if isinstance(self.config, RunSpec) else self.config.env.run_spec()
        changes = {name: getattr(self, name) for name in SPEC_FIELDS & self.model_fields_set}
        if "policy_uri" in self.model_fields_set:
            changes["agents"] = [replace(agent, policy=self.policy_uri) for agent in spec.agents]
        return replace(spec, **changes)

    def describe(self) -> dict[str, Any]:
        spec = self.spec()
        if isinstance(self.config, RunSpec):
            return {"config": spec, "run": self.run, "limits": self.limits}
        return super().describe() | {"max_ticks": spec.max_ticks}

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
