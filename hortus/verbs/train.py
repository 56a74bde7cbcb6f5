"""The verb that trains a policy."""

from pydantic import Field

from hortus.recipes import Tool, TrainerConfig


class TrainTool(Tool[TrainerConfig]):
    """Train one policy for all the agents of a curriculum, and evaluate it."""

    run: str | None = None
    seed: int = Field(default=0, ge=-(2**63), lt=2**63)
    wandb: bool = False

    def invoke(self, args: dict[str, str]) -> int:
        from hortus.verbs.training_setup import train  # A dry run needs no Redis client.

        return train(self.config, self.system, name=self.run, seed=self.seed, wandb=self.wandb)
