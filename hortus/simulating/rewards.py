"""What agents have earned, read alike for judging a policy and for learning one."""

from math import isfinite

from contracts.errors import InvalidInput
from workers.engine.projection import Projection


def rewards(projection: Projection) -> list[float]:
    """Each agent's reward so far, in the spec's order."""
    world, state = projection.world, projection.state
    earned = [world.reward(state, actor_id) for actor_id in projection.agents]
    try:
        if all(map(isfinite, earned)):
            return earned
    except TypeError:
        pass
    raise InvalidInput("bad_reward", f"{projection.rules.place('reward')} must give a finite number.")
