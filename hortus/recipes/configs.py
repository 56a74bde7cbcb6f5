"""The configs that the built-in recipes return and the built-in verbs take."""

from typing import ClassVar, Self

import msgspec
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, field_validator, model_validator

from contracts.spec import MAX_AGENTS, Agent, RunSpec
from hortus.spec.validate import checked_spec
from hortus.train.settings import PPOConfig
from hortus.worlds.arena import Arena
from hortus.worlds.garden import Garden


class Config(BaseModel):
    """The base class of configs. A misspelt key or an invalid assignment raises an error at once."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True, allow_inf_nan=False)


class SystemConfig(Config):
    """How a verb was started: its recipe's name and the options that every verb has."""

    recipe: str = ""
    data_dir: str | None = None
    redis_url: str | None = Field(default=None, repr=False)  # It may hold a password.
    as_json: bool = False
    pool: str | None = None
    detach: bool = False
    workers: int = Field(default=1, ge=1, le=64)


class EnvConfig(Config):
    """A garden and its agents.

    width, height: None grows with `num_agents`.
    walls, water: the share of cells that are wall, and water.
    sight: how many cells an agent sees in each direction.
    """

    _world_class: ClassVar[type[Garden]] = Garden
    _instructions: ClassVar[str] = (
        "You live in a garden and grow thirstier with every tick. "
        "Find water, walk to it and drink. Walls and other agents block your way."
    )

    num_agents: int = Field(default=4, ge=1, le=MAX_AGENTS)
    max_ticks: int = Field(default=60, ge=1, le=10**9)
    width: int | None = None
    height: int | None = None
    walls: float = 0.15
    water: float = 0.03
    sight: int = 3

    @model_validator(mode="after")
    def _is_a_possible_garden(self) -> Self:
        self._world()  # The world's constructor checks the values.
        return self

    def _world(self) -> Garden:
        cls = self._world_class
        return cls(**{field: getattr(self, field) for field in cls.__struct_fields__})

    def run_spec(self) -> RunSpec:
        """Returns the spec of one episode in this garden, with the default policy, seed and mode."""
        agents = [
            Agent(f"a{index}", instructions=self._instructions, history=3, messages=False, memory=0)
            for index in range(self.num_agents)
        ]
        return RunSpec(world=self._world(), agents=agents, max_ticks=self.max_ticks)


class ArenaConfig(EnvConfig):
    """An arena and its agents. `regrowth` is the chance, each tick, that a dry pond fills again."""

    _world_class: ClassVar[type[Garden]] = Arena
    _instructions: ClassVar[str] = (
        f"{EnvConfig._instructions} A drink leaves its pond dry (_) for a while, and the others want the water too."
    )

    num_agents: int = Field(default=6, ge=1, le=MAX_AGENTS)
    walls: float = 0.08
    water: float = 0.025
    regrowth: float = 0.08


class SimulationConfig(Config):
    """A named garden or RunSpec, with its number of episodes in a suite and the time limit of each."""

    name: str = Field(min_length=1)
    env: EnvConfig | InstanceOf[RunSpec] = Field(default_factory=EnvConfig)
    num_episodes: int = Field(default=1, ge=1, le=1_000_000)
    max_time_s: float | None = Field(default=120, gt=0)

    def run_spec(self) -> RunSpec:
        """Returns the spec of one episode of this simulation."""
        if not isinstance(self.env, RunSpec):
            return self.env.run_spec()
        return checked_spec(self.env)  # Callers edit its seed and policies before they pin it.


class EvaluationConfig(Config):
    """The simulations that judge a trained policy."""

    simulations: list[SimulationConfig] = Field(default_factory=list)


class TrainerConfig(Config):
    """How long to train, in which simulations and in what order, and how to judge the result.

    total_timesteps: agents' turns in all. Each simulation of the curriculum gets an equal share.
    """

    total_timesteps: int = Field(default=500_000, ge=1, le=10**12)
    curriculum: list[SimulationConfig] = Field(default_factory=list)
    evaluation: EvaluationConfig = Field(default_factory=EvaluationConfig)
    ppo: InstanceOf[PPOConfig] = PPOConfig()
    checkpoint_every_s: float = Field(default=5, ge=0)

    @field_validator("ppo")
    @classmethod
    def _validate_ppo(cls, ppo: PPOConfig) -> PPOConfig:
        """Validates the Struct by decoding it. That also turns a list into a tuple, as in the stored copy."""
        return msgspec.convert(msgspec.structs.asdict(ppo), PPOConfig)
