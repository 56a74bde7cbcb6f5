"""A trained policy's input and action spaces, and the check that they match a world."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from contracts.encoding import Strict, storable
from contracts.errors import InvalidInput, place_of
from contracts.world import World, action_name
from workers.engine.observe import view_of
from workers.engine.projection import Projection

_HOOKS = ("encode", "choices", "reward")


class Choice(Strict, frozen=True):
    action: str
    arguments: dict[str, Any]


class Spaces(Strict, frozen=True):
    """`world` is the name of the world's class, and `inputs` is how many numbers its `encode` returns."""

    world: str
    inputs: int
    choices: tuple[Choice, ...]

    def require_fit(self, projection: Projection, owner: str) -> None:
        """Raises if the projection's world has other spaces. `owner` names the policy in the message."""
        if (world := projection.rules.name) != self.world:
            why = f"is for the world {self.world}, not {world}"
        elif (other := spaces_of(projection)).inputs != self.inputs:
            why = f"is for a view of {self.inputs} numbers, and this {world} gives {other.inputs}"
        elif other.choices != self.choices:
            why = f"is for other choices than this {world} has"
        else:
            return
        raise InvalidInput(
            "checkpoint_mismatch",
            f"{owner} {why}. Use the world and the settings of its training, or train a policy for these.",
        )


def spaces_of(projection: Projection) -> Spaces:
    rules, world = projection.rules, projection.world
    if missing := [hook for hook in _HOOKS if not rules.overrides(hook)]:
        raise InvalidInput(
            "untrainable", f"{rules.name} cannot be learned. Give it the methods {', '.join(missing)}."
        )
    actions = list(world.choices())
    if not actions or not all(type(action) in rules.actions.values() for action in actions):
        raise InvalidInput(
            "untrainable",
            f"{rules.place('choices')} gave {actions!r:.80}. Return a list of instances of its actions.",
        )
    choices = (
        Choice(action_name(type(action)), msgspec.json.decode(storable(action, "A choice")))
        for action in actions
    )
    return Spaces(rules.name, encoded(world, views(projection)).shape[1], tuple(choices))


def views(projection: Projection) -> list[Any]:
    """Returns each agent's view after a round trip through JSON, as a policy on the bus would receive it."""
    return [msgspec.json.decode(view_of(projection, actor_id)) for actor_id in projection.agents]


def encoded(world: World[Any], seen: Sequence[Any], inputs: int | None = None) -> NDArray[np.float32]:
    """Returns a row of numbers for each view. If `inputs` is given, each row must have that length."""
    rows = [world.encode(view) for view in seen]
    try:
        numbers = np.array(rows, dtype=np.float32)
    except (TypeError, ValueError):
        numbers = np.empty(0, dtype=np.float32)
    width = numbers.shape[1] if numbers.ndim == 2 else 0
    if not width or inputs not in (None, width) or not np.isfinite(numbers).all():
        raise InvalidInput(
            "untrainable",
            f"{place_of(world, 'encode')} must give a flat list of finite numbers, as many for every view.",
        )
    return numbers
