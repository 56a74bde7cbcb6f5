"""A snapshot at every tick, so that workers which start or are refused begin from one."""

from contracts.spec import RunSpec
from tests.simulation.orchard import Orchard, pick_or_talk, pickers
from tests.simulation.scenario import Scenario

SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(), max_ticks=3),
    pick_or_talk,
    patches={"workers.engine.snapshots.events_until_next": lambda size: 3},
)
