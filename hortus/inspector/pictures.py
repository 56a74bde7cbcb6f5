"""From a world's state to a picture: plain data, which `static/drawing.js` shows."""

from typing import Any

import msgspec

from contracts.world import World
from hortus.worlds.garden import THIRSTY_AT, Garden

Picture = dict[str, Any]


def picture_of(world: World[Any], state: Any) -> Picture:
    """A garden is `tiles`, a world that can `draw` itself is `text`, and any other is a `tree`.

    The picture shares nothing with the state, so a fold may go on changing that.
    """
    if isinstance(world, Garden) and type(world).draw is Garden.draw:
        agents = [
            [actor_id, agent.x, agent.y, round(state.thirst(agent) / THIRSTY_AT, 2)]
            for actor_id, agent in state.agents.items()
        ]
        return {"kind": "tiles", "rows": list(state.rows), "agents": agents, "sight": world.sight}
    if (text := world.draw(state)) is not None:
        return {"kind": "text", "text": str(text)}
    return {"kind": "tree", "state": msgspec.json.decode(msgspec.json.encode(state))}
