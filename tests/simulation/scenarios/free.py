"""Free mode, in which calls go stale, with input that races the end of the run."""

from contracts.records import Input
from contracts.spec import RunSpec
from tests.simulation.orchard import Orchard, pick_or_talk, pickers
from tests.simulation.scenario import Scenario

SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(), mode="free", max_ticks=2),
    pick_or_talk,
    inputs={"only": Input(actor_id="outside", action="send_message", arguments={"text": "hurry"})},
)
