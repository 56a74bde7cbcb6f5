"""The public API for recipes and verbs. A recipe builds a config, and any tool that takes its type can use it."""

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
