"""Agents compete for scarce water that grows back."""

from hortus.recipes import ArenaConfig, EvaluationConfig, SimulationConfig, TrainerConfig, builder


def env() -> ArenaConfig:
    """Six agents for sixty ticks."""
    return ArenaConfig(num_agents=6, max_ticks=60)


@builder("eval")
def evals() -> list[SimulationConfig]:
    """Arenas to judge a policy by."""
    return [
        _simulation("usual", env(), num_episodes=10),
        _simulation("crowded", ArenaConfig(num_agents=12, width=24, height=14), num_episodes=10),
        _simulation("drought", ArenaConfig(regrowth=0.03), num_episodes=10),
    ]


@builder("curriculum")
def curricula() -> list[SimulationConfig]:
    """Arenas to learn in, easiest first."""
    return [
        _simulation("plenty", ArenaConfig(walls=0, water=0.06, regrowth=0.2)),
        _simulation("scarcity", env()),
    ]


def trainer() -> TrainerConfig:
    """The curriculum, followed by the evaluation suite."""
    return TrainerConfig(
        total_timesteps=120_000, curriculum=curricula(), evaluation=EvaluationConfig(simulations=evals())
    )


def _simulation(name: str, arena: ArenaConfig, num_episodes: int = 1) -> SimulationConfig:
    return SimulationConfig(name=f"arena/{name}", env=arena, num_episodes=num_episodes)
