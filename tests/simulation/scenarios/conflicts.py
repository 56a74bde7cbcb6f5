"""Lockstep, with three agents after two trees."""

from contracts.spec import RunSpec
from tests.simulation.orchard import Orchard, pick, pickers
from tests.simulation.scenario import Scenario

SCENARIO = Scenario(RunSpec(world=Orchard(), agents=pickers(), max_ticks=3), pick, is_steady=True)
