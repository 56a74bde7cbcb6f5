"""Sleepers in a run with an end, so that most ticks close with no call, and no record to dedupe on."""

from contracts.records import Input
from contracts.spec import RunSpec
from tests.simulation.orchard import Orchard, pick, pickers
from tests.simulation.scenario import Scenario

SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(wake="message"), max_ticks=5),
    pick,
    inputs={"only": Input(actor_id="outside", action="send_message", arguments={"to": "bo", "text": "wake"})},
)
