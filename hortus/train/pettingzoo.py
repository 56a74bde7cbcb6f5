"""Wraps any trainable world as a PettingZoo parallel environment, for use with other trainers."""

from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec, with_policy
from hortus.policies import RandomModel
from hortus.policies.trained.spaces import spaces_of
from hortus.spec.pin import pin
from hortus.spec.validate import checked_spec
from hortus.train.episode import Episode
from workers.engine.projection import Projection
from workers.engine.rules import Rules

try:
    from gymnasium.spaces import Box, Discrete
    from gymnasium.utils import EzPickle
    from pettingzoo import ParallelEnv
except ImportError:
    raise InvalidInput(
        "missing_extra", "The adapter needs an extra: pip install 'hortus[pettingzoo]'"
    ) from None

__all__ = ["WorldEnv"]

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


class WorldEnv(ParallelEnv[str, NDArray[np.float32], int], EzPickle):
    """A step is a lockstep tick. An action is an index into the world's `choices`.

    An agent's info says whether it is `active`. An inactive agent's action is ignored, and may be left out.
    A copy, such as those that vectorising wrappers make, is a new environment of the same spec.
    """

    metadata = {"name": "hortus_v0", "render_modes": ["ansi"]}  # noqa: RUF012 (as PettingZoo declares it)

    def __init__(self, spec: RunSpec, render_mode: str | None = None) -> None:
        spec = checked_spec(spec)
        if render_mode not in (None, "ansi"):
            raise InvalidInput("bad_value", f"render_mode cannot be {render_mode!r}. Give 'ansi' or None.")
        EzPickle.__init__(self, spec, render_mode)
        self._spec = pin(with_policy(spec, RandomModel()), Limits(), portable=False).spec
        self._rules = Rules(spec.world)
        self._spaces = spaces_of(Projection("", self._spec, self._rules))
        self._episode = Episode(self._spec, self._rules, self._spaces, spec.seed)
        self._next_seed = spec.seed
        self.render_mode = render_mode
        self.possible_agents = list(self._spec.agents)
        self.agents = []
        shape, choices = (self._spaces.inputs,), len(self._spaces.choices)
        self.observation_spaces = {
            each: Box(-np.inf, np.inf, shape, np.float32) for each in self._spec.agents
        }
        self.action_spaces: dict[str, Any] = {each: Discrete(choices) for each in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Starts an episode. With no `seed`, the first uses the spec's, and each later seed derives from the last."""
        seed = self._next_seed if seed is None else int(seed)
        self._next_seed = Random(seed).getrandbits(63)
        self._episode = Episode(self._spec, self._rules, self._spaces, seed)
        self.agents = list(self.possible_agents)
        return self._observations(), self._infos()

    def step(
        self, actions: dict[str, int]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        projection, everyone = self._episode.projection, self.possible_agents
        if not self.agents:
            raise InvalidInput("no_episode", "No episode is under way. Call reset() first.")
        for agent in projection.due():
            if not self.action_spaces[agent].contains(actions.get(agent)):
                raise InvalidInput(
                    "unknown_action",
                    f"{agent} needs an action from 0 to {len(self._spaces.choices) - 1}, not {actions.get(agent)!r}.",
                )
        rewards = dict(zip(everyone, self._episode.step(actions).tolist(), strict=True))
        if projection.is_over:
            self.agents = []
        terminations = dict.fromkeys(everyone, projection.runtime.done)
        truncations = dict.fromkeys(everyone, projection.is_over and not projection.runtime.done)
        return self._observations(), rewards, terminations, truncations, self._infos()

    def render(self) -> str | None:
        return self._rules.world.draw(self._episode.projection.state)

    def _observations(self) -> Observations:
        return dict(zip(self.possible_agents, self._episode.observations(), strict=True))

    def _infos(self) -> Infos:
        due = set(self._episode.projection.due())
        return {agent: {"active": agent in due} for agent in self.possible_agents}
