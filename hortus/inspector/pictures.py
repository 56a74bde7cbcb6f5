"""Turns a world's state into its metrics, and into a picture: plain data that `static/drawing.js` displays."""

from numbers import Integral
from typing import Any, NamedTuple

from contracts.encoding import for_showing
from contracts.world import World
from hortus.worlds.garden import THIRSTY_AT, Garden
from workers.usercode.origins import where

Picture = dict[str, Any]
Metrics = dict[str, float]


class Readings(NamedTuple):
    metrics: Metrics
    failure: str = ""


def readings_of(world: World[Any], state: Any) -> Readings:
    """A `metrics` that fails at one state, as a mean of nothing does, leaves a gap. Integers stay exact."""
    try:
        named = world.metrics(state).items()
        return Readings({str(name): int(it) if isinstance(it, Integral) else float(it) for name, it in named})
    except Exception as error:
        return Readings({}, where(error))


def picture_of(world: World[Any], state: Any) -> Picture:
    """Returns `tiles` for a garden, `text` for a world that has `draw`, and a `tree` for any other.

    The picture shares no objects with the state, so the caller may go on changing the state.
    """
    if isinstance(world, Garden) and type(world).draw is Garden.draw:
        agents = [
            [actor_id, agent.x, agent.y, round(state.thirst(agent) / THIRSTY_AT, 2)]
            for actor_id, agent in state.agents.items()
        ]
        return {"kind": "tiles", "rows": list(state.rows), "agents": agents, "sight": world.sight}
    if (text := world.draw(state)) is not None:
        return {"kind": "text", "text": str(text)}
    return {"kind": "tree", "state": for_showing(state)}
