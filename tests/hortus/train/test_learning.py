import numpy as np
import pytest

from hortus.policies.trained import checkpoints
from hortus.recipes import PPOConfig
from hortus.recipes.builtin import navigation
from tests.hortus.train.kit import engine_parts, needs

pytestmark = needs("stable_baselines3", "train")


@pytest.fixture
def learner(heavy):
    from hortus.train.learner import Learner

    def make(config, start=None):
        return Learner(*engine_parts(navigation.curricula()[0].run_spec()), config, seed=0, start=start)

    return make


def test_a_short_training_learns_to_drink(learner):
    learning, rewards = learner(PPOConfig()), []
    while learning.timesteps < 30_000:
        rewards.append(learning.update(0).get("rollout/mean_reward"))
    assert rewards[-1] > rewards[1] + 2  # The first episodes end in the second rollout.


def test_a_checkpoint_has_all_that_training_needs_and_plays_as_torch_does(learner, tmp_path):
    import torch

    config = PPOConfig(learners=8, n_steps=8)
    first = learner(config)
    first.update(0)
    first.checkpoint("run", "uid").save(tmp_path / "file")
    saved = checkpoints.load(tmp_path / "file")
    second = learner(config, saved)
    again = second.checkpoint("run", "uid").tensors
    assert second.timesteps == 64
    assert any(name.endswith("exp_avg_sq") for name in again)
    assert again.keys() == saved.tensors.keys()
    assert all(np.array_equal(again[name], saved.tensors[name]) for name in again)

    seen = second.environment.reset()[:1]
    odds = np.exp(saved.logits(seen[0]))
    theirs = second._model.policy.get_distribution(torch.tensor(seen)).distribution.probs[0].tolist()
    assert (odds / odds.sum()).tolist() == pytest.approx(theirs, abs=1e-6)
