"""A user's world and recipe: agents take turns, and earn 1 for pressing the button of the lamp that is lit."""

from msgspec import Struct

import hortus
from hortus.recipes import EvaluationConfig, PPOConfig, SimulationConfig, TrainerConfig


class State(Struct):
    lit: int
    scores: dict[str, int]
    presses: int = 0


class Press(hortus.Action):
    button: int


class Pressed(hortus.Event):
    hit: bool
    next_lit: int


class Lamps(hortus.World[State]):
    lamps: int = 4

    actions = (Press,)
    events = (Pressed,)

    def initial(self, context):
        return State(context.rng.randrange(self.lamps), dict.fromkeys(context.agents, 0))

    def active(self, state, context):
        return [context.agents[state.presses % len(context.agents)]]

    def observe(self, state, actor_id):
        return state  # It reaches `encode` as a dict.

    def act(self, state, action, context):
        return [Pressed(action.button == state.lit, context.rng.randrange(self.lamps))]

    def evolve(self, state, event, actor_id):
        state.scores[actor_id] += event.hit
        state.lit, state.presses = event.next_lit, state.presses + 1
        return state

    def done(self, state):
        return state.presses == 10

    def reward(self, state, actor_id):
        return state.scores[actor_id]

    def encode(self, view):
        return [view["lit"] == lamp for lamp in range(self.lamps)]

    def choices(self):
        return [Press(button) for button in range(self.lamps)]


def game() -> hortus.RunSpec:
    return hortus.RunSpec(world=Lamps(), agents=[hortus.Agent(name, policy="random://") for name in "ab"])


def trainer() -> TrainerConfig:
    return TrainerConfig(
        total_timesteps=4_000,
        curriculum=[SimulationConfig(name=name, env=game()) for name in ("first", "second")],
        evaluation=EvaluationConfig(simulations=[SimulationConfig(name="lamps", env=game(), num_episodes=2)]),
        ppo=PPOConfig(learners=32, n_steps=8, batch_size=128, gamma=0, learning_rate=0.01, net_arch=(16,)),
    )
