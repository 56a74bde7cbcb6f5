"""Turns a world's state into a picture: plain data that `static/drawing.js` displays."""

from typing import Any

from contracts.encoding import for_showing
from contracts.world import World
from hortus.worlds.garden import THIRSTY_AT, Garden

Picture = dict[str, Any]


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
