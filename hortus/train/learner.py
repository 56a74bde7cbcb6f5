"""Runs Stable-Baselines3's PPO one update at a time, and saves and restores its state as a checkpoint."""

import time
from math import ceil
from random import Random
from statistics import fmean

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from contracts.stored_spec import StoredSpec
from hortus.policies.trained.checkpoints import Checkpoint, Description, Origin
from hortus.policies.trained.spaces import Spaces
from hortus.train.environment import Environment
from hortus.train.settings import PPOConfig
from workers.engine.rules import Rules

_OPTIMISER = "optimiser."


def ppo(environment: VecEnv, config: PPOConfig, seed: int) -> PPO:
    torch.set_num_threads(1)  # More threads slow down small networks, and one makes results repeatable.
    rollout = environment.num_envs * config.n_steps
    sizes = range(min(config.batch_size, rollout), rollout + 1)
    model = PPO(
        "MlpPolicy",
        environment,
        n_steps=config.n_steps,
        batch_size=next(size for size in sizes if not rollout % size),
        n_epochs=config.n_epochs,
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
        ent_coef=config.ent_coef,
        policy_kwargs={"net_arch": list(config.net_arch)},
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    return model


class Learner:
    """Trains one policy for all the agents of one stage. A later stage, like a resume, starts from a checkpoint."""

    def __init__(
        self,
        spec: StoredSpec,
        rules: Rules,
        spaces: Spaces,
        config: PPOConfig,
        seed: int,
        start: Checkpoint | None,
    ) -> None:
        self._spaces, self._config = spaces, config
        timesteps = start.description.origin.timesteps if start else 0
        rng = Random(f"{seed}:{timesteps}")
        copies = ceil(config.learners / len(spec.agents))
        self.environment = Environment(spec, rules, spaces, copies=copies, rng=rng)
        self._model = ppo(self.environment, config, rng.getrandbits(31))
        self._model.num_timesteps = timesteps
        if start:
            self._restore(start)

    @property
    def timesteps(self) -> int:
        return self._model.num_timesteps

    def update(self, progress: float) -> dict[str, float]:
        """Plays one rollout, learns from it and returns its metrics. `progress` goes from 0 to 1 in a training."""
        model, began, before = self._model, time.perf_counter(), self.timesteps
        model.lr_schedule = lambda _: self._config.learning_rate * (1 - 0.9 * progress)
        # One iteration never reaches this log_interval, at which the figures would be cleared.
        model.learn(1, reset_num_timesteps=False, log_interval=2)
        figures = {name: float(value) for name, value in model.logger.name_to_value.items()}
        figures["time/fps"] = (self.timesteps - before) / (time.perf_counter() - began)
        if rewards := self.environment.rewards:
            figures["rollout/mean_reward"] = fmean(rewards)
        return figures

    def checkpoint(self, run: str, uid: str) -> Checkpoint:
        policy = self._model.policy
        tensors = dict(policy.state_dict())
        for place, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{place}.{name}": tensor for name, tensor in moments.items()}
        hidden = (f"mlp_extractor.policy_net.{2 * place}" for place in range(len(self._config.net_arch)))
        origin = Origin(run, uid, self.timesteps)
        description = Description(origin=origin, spaces=self._spaces, layers=(*hidden, "action_net"))
        return Checkpoint(description, {name: tensor.numpy().copy() for name, tensor in tensors.items()})

    def _restore(self, checkpoint: Checkpoint) -> None:
        policy = self._model.policy
        weights, optimiser = {}, policy.optimizer.state_dict()
        for name, array in checkpoint.tensors.items():
            if name.startswith(_OPTIMISER):
                _, place, moment = name.split(".")
                optimiser["state"].setdefault(int(place), {})[moment] = torch.tensor(array)
            else:
                weights[name] = torch.tensor(array)
        policy.load_state_dict(weights)
        policy.optimizer.load_state_dict(optimiser)
