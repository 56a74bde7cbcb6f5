"""A Stable-Baselines3 VecEnv that plays several episodes side by side. Each agent is one environment."""

import time
from collections import deque
from collections.abc import Callable
from random import Random
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from contracts.stored_spec import StoredSpec
from hortus.policies.trained.spaces import Spaces
from hortus.train.episode import Episode
from workers.engine.rules import Rules

# The range of training seeds. Those of `sim` and of evaluation are lower, so they give maps that are new to a policy.
_SEEDS = (2**62, 2**63)


class Environment(VecEnv):
    """`rewards` holds the mean rewards of the latest episodes, and `seconds` is the time spent stepping."""

    render_mode = None

    def __init__(self, spec: StoredSpec, rules: Rules, spaces: Spaces, *, copies: int, rng: Random) -> None:
        super().__init__(
            copies * len(spec.agents),
            gymnasium.spaces.Box(-np.inf, np.inf, (spaces.inputs,), np.float32),
            gymnasium.spaces.Discrete(len(spaces.choices)),
        )
        self.rewards: deque[float] = deque(maxlen=100)
        self.seconds = 0.0
        self._begin: Callable[[], Episode] = lambda: Episode(spec, rules, spaces, rng.randrange(*_SEEDS))
        self._copies = copies
        self._episodes: list[Episode] = []
        self._picks: list[list[int]] = []

    def reset(self) -> NDArray[np.float32]:
        self._episodes = [self._begin() for _ in range(self._copies)]
        return self._observations()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._picks = actions.reshape(self._copies, -1).tolist()

    def step_wait(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], list[dict[str, Any]]]:
        began = time.perf_counter()
        rewards, ended = [], []
        infos: list[dict[str, Any]] = []
        for place, (episode, picks) in enumerate(zip(self._episodes, self._picks, strict=True)):
            projection = episode.projection
            rewards.append(episode.step(dict(zip(projection.agents, picks, strict=True))))
            ended += [projection.is_over] * len(picks)
            if projection.is_over:
                cut = not projection.runtime.done
                last = episode.observations()
                infos += ({"terminal_observation": row, "TimeLimit.truncated": cut} for row in last)
                self.rewards.append(float(episode.earned.mean()))
                self._episodes[place] = self._begin()
            else:
                infos += ({} for _ in picks)
        observations = self._observations()
        self.seconds += time.perf_counter() - began
        return observations, np.concatenate(rewards, dtype=np.float32), np.array(ended), infos

    def _observations(self) -> NDArray[np.float32]:
        return np.concatenate([episode.observations() for episode in self._episodes])

    # VecEnv requires the methods below for the environments that it wraps. This class wraps none.

    def close(self) -> None:
        self._episodes.clear()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
