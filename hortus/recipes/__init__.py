"""Recipes build configs, tools use them, and the config's type is all that joins the two."""

from hortus.recipes.builders import builder
from hortus.recipes.configs import EnvConfig, EvaluationConfig, SimulationConfig, SystemConfig, TrainerConfig
from hortus.recipes.conversions import REGISTRY
from hortus.recipes.tool import Tool

__all__ = [
    "REGISTRY",
    "EnvConfig",
    "EvaluationConfig",
    "SimulationConfig",
    "SystemConfig",
    "Tool",
    "TrainerConfig",
    "builder",
]
