"""Thirsty agents look for water in a walled garden."""

from hortus.recipes import EnvConfig, EvaluationConfig, SimulationConfig, TrainerConfig, builder


def env() -> EnvConfig:
    """Four agents for sixty ticks."""
    return EnvConfig(num_agents=4, max_ticks=60)


@builder("eval")
def evals() -> list[SimulationConfig]:
    """Gardens to judge a policy by."""
    return [
        _simulation("open", EnvConfig(walls=0.05), num_episodes=5),
        _simulation("walled", EnvConfig(walls=0.25), num_episodes=5),
        _simulation("dry", EnvConfig(water=0.015), num_episodes=5),
    ]


@builder("curriculum")
def curricula() -> list[SimulationConfig]:
    """Gardens to learn in, easiest first."""
    return [
        _simulation("meadow", EnvConfig(walls=0, water=0.08)),
        _simulation("hedges", EnvConfig(walls=0.08, water=0.05)),
        _simulation("garden", env()),
    ]


def trainer() -> TrainerConfig:
    """The curriculum, followed by the evaluation suite."""
    return TrainerConfig(curriculum=curricula(), evaluation=EvaluationConfig(simulations=evals()))


def _simulation(name: str, garden: EnvConfig, num_episodes: int = 1) -> SimulationConfig:
    return SimulationConfig(name=f"navigation/{name}", env=garden, num_episodes=num_episodes)
