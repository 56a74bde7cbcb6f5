"""Lockstep, with messages and memories, and room for two calls at a time."""

from contracts.spec import Limits, RunSpec
from tests.simulation.orchard import Orchard, pick_or_talk, pickers
from tests.simulation.scenario import Scenario

SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(memory=1), max_ticks=3),
    pick_or_talk,
    limits=Limits(concurrency=2),
)
