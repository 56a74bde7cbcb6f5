"""Plays one episode directly on the engine, with the same rules and turn order as on the bus, but no log."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from contracts.messages import ToolCall
from contracts.records import Called, TurnInfo
from contracts.stored_spec import StoredSpec
from hortus.policies.trained.spaces import Spaces, encoded, views
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.engine.tick import advance


class Episode:
    """One episode. Its arrays have a row for each agent, in the spec's order."""

    def __init__(self, spec: StoredSpec, rules: Rules, spaces: Spaces, seed: int) -> None:
        self.projection = Projection("", replace(spec, seed=seed, mode="lockstep"), rules)
        self.earned = self._rewards()
        self._spaces = spaces

    def observations(self) -> NDArray[np.float32]:
        return encoded(self.projection.world, views(self.projection), self._spaces.inputs)

    def step(self, picks: Mapping[str, int]) -> NDArray[np.float64]:
        """Plays a tick and returns each agent's reward for it. The pick of an agent that is not due is ignored."""
        projection, tick = self.projection, self.projection.runtime.tick
        revision, position, due = projection.runtime.world_revision, projection.position, projection.due()
        calls = []
        for actor_id in due:
            request_id, choice = projection.request_id(actor_id), self._spaces.choices[picks[actor_id]]
            call = ToolCall(
                request_id=request_id,
                actor_id=actor_id,
                tick=tick,
                world_revision=revision,
                action=choice.action,
                arguments=choice.arguments,
            )
            turn = TurnInfo(request_id, actor_id, tick, revision, position, len(due))
            calls.append(Called(turn=turn, call=call))
        advance(projection, calls, iter(()))
        before, self.earned = self.earned, self._rewards()
        return self.earned - before

    def _rewards(self) -> NDArray[np.float64]:
        return np.array(self.projection.rewards(), np.float64)
