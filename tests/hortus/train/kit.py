"""A world that is learned in seconds, a checkpoint that needs no training, and the marks for extras."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import hortus
from hortus.policies.trained import paths
from hortus.policies.trained.checkpoints import Checkpoint, Description, Origin
from hortus.policies.trained.spaces import spaces_of
from hortus.recipes import EnvConfig
from hortus.spec.pin import pin
from workers.engine.projection import Projection
from workers.engine.rules import Rules

LAMPS = Path(__file__).with_name("lamps.py")


def needs(module, extra):
    """With CI set, the test runs and fails without it."""
    lacking = not find_spec(module) and not os.environ.get("CI")
    return pytest.mark.skipif(lacking, reason=f"It needs the extra: pip install 'hortus[{extra}]'")


def engine_parts(run):
    spec, rules = pin(run, hortus.Limits(), portable=False).spec, Rules(run.world)
    return spec, rules, spaces_of(Projection("", spec, rules))


def save_checkpoint(data_dir, run="alice.1", *, seed=0):
    """Random weights for the usual garden, where `hortus train` would have put them."""
    _, _, spaces = engine_parts(EnvConfig().run_spec())
    weights = np.random.default_rng(seed).normal(size=(len(spaces.choices), spaces.inputs)) / 10
    description = Description(origin=Origin(run, "uid", 1), spaces=spaces, layers=("only",))
    file = paths.training_folder(data_dir, run) / paths.CHECKPOINT
    Checkpoint(description, {"only.weight": weights, "only.bias": np.zeros(len(weights))}).save(file)
    return file
