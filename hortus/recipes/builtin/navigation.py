"""Thirsty agents look for water in a walled garden."""

from hortus.recipes import EnvConfig, EvaluationConfig, SimulationConfig, TrainerConfig, builder


def env() -> EnvConfig:
    """Four agents for sixty ticks."""
    return EnvConfig(num_agents=4, max_ticks=60)


@builder("eval")
def evals() -> list[SimulationConfig]:
    """Gardens to judge a policy by."""
    return [
        _simulation("open", EnvConfig(walls=0.05), num_episodes=10),
        _simulation("walled", EnvConfig(walls=0.25), num_episodes=10),
        _simulation("dry", EnvConfig(water=0.015), num_episodes=10),
    ]


@builder("curriculum")
def curricula() -> list[SimulationConfig]:
    """Gardens to learn in, easiest first."""
    return [
        _simulation("meadow", EnvConfig(walls=0, water=0.08)),
        _simulation("hedges", EnvConfig(walls=0.08, water=0.05)),
        _simulation("wilds", EnvConfig(walls=0.2, water=0.02)),
    ]


def trainer() -> TrainerConfig:
    """The curriculum, followed by the evaluation suite."""
    return TrainerConfig(
        total_timesteps=240_000, curriculum=curricula(), evaluation=EvaluationConfig(simulations=evals())
    )


def _simulation(name: str, garden: EnvConfig, num_episodes: int = 1) -> SimulationConfig:
    return SimulationConfig(name=f"navigation/{name}", env=garden, num_episodes=num_episodes)
