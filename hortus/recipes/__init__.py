"""Recipes build configs, tools use them, and the config's type is all that joins the two."""

from hortus.recipes.builders import builder
from hortus.recipes.configs import (
    ArenaConfig,
    EnvConfig,
    EvaluationConfig,
    SimulationConfig,
    SystemConfig,
    TrainerConfig,
)
from hortus.recipes.conversions import REGISTRY
from hortus.recipes.tool import Tool
from hortus.train.settings import PPOConfig

__all__ = [
    "REGISTRY",
    "ArenaConfig",
    "EnvConfig",
    "EvaluationConfig",
    "PPOConfig",
    "SimulationConfig",
    "SystemConfig",
    "Tool",
    "TrainerConfig",
    "builder",
]
