"""Agents that sleep until a person writes to them, in a run with no end."""

from contracts.records import Input
from contracts.spec import RunSpec
from tests.simulation.orchard import Orchard, pick, pickers
from tests.simulation.scenario import Scenario


def message(to, text):
    return Input(actor_id="outside", action="send_message", arguments={"to": to, "text": text})


def pass_on_or_pick(observation, rng):
    if any(letter.text == "tell cy" for letter in observation.messages):
        return "send_message", {"to": "cy", "text": "told"}
    return pick(observation, rng)


SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(wake="message")),
    pass_on_or_pick,
    inputs={
        "first": message("ann", "tell cy"),
        "second": message("all", "good morning"),
        "third": Input(actor_id="bo", action="pick", arguments={"tree": 0}),
    },
)
