"""The files in golden/ are version 1. Stored runs hold such bytes, so a change here needs a new version."""

import json
from pathlib import Path

import msgspec
import pytest

from contracts.encoding import decode, encode
from contracts.errors import InvalidInput
from contracts.messages import (
    AgentMessage,
    Decision,
    MemoryItem,
    Observation,
    Omitted,
    RecentEvent,
    ToolCall,
    ToolResult,
    ToolSchema,
    WorldEvent,
)

TURN = {"request_id": "0123456789ab-0-3", "actor_id": "ada", "tick": 3}
STEP = {"dx": 1, "dy": 0}
MESSAGE = AgentMessage(sender="bo", to="all", text="Water by the café", tick=2)
MEMORY = MemoryItem(actor_id="ada", text="The pond is east", tick=1)
RESULT = ToolResult(**TURN, status="rejected", code="wall", detail="A wall is in the way.")
SAMPLES = [
    MESSAGE,
    MEMORY,
    RESULT,
    Decision(goal="Reach visible water", action="move", arguments=STEP, reason="Water is east"),
    ToolCall(**TURN, world_revision=11, action="move", arguments=STEP),
    WorldEvent(
        **TURN, event_id="0123456789ab-e15", kind="MOVE_OK", payload={"x": 4, "y": 2}, world_revision=12
    ),
    Observation(
        **TURN,
        world_revision=11,
        view={"thirst": 5},
        turn=3,
        seed=42,
        messages=(MESSAGE,),
        memories=(MEMORY,),
        recent=(RecentEvent(2, "DRANK", {"thirst": 14}),),
        last_result=RESULT,
        omitted=Omitted(messages=1, memories=2, recent=3),
        instructions="Stay alive.",
        tools=(ToolSchema("drink", "Drink.", {"type": "object"}),),
    ),
]
each_contract = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: type(sample).__name__)


def golden(sample):
    return json.loads((Path(__file__).parent / "golden" / f"{type(sample).__name__}.v1.json").read_bytes())


def read(sample, **changes):
    return decode(encode(golden(sample) | changes), msgspec.json.Decoder(type(sample)))


def refusal(sample, **changes):
    with pytest.raises(InvalidInput) as raised:
        read(sample, **changes)
    return raised.value


@each_contract
def test_version_1_is_written_as_it_always_was(sample):
    assert json.loads(encode(sample)) == golden(sample)


@each_contract
def test_version_1_is_read_as_it_always_was(sample):
    assert read(sample) == sample


@each_contract
def test_no_field_can_be_set(sample):
    for field in sample.__struct_fields__:
        with pytest.raises(AttributeError):
            setattr(sample, field, getattr(sample, field))


@each_contract
def test_an_unknown_field_is_refused_by_name(sample):
    error = refusal(sample, colour="green")
    assert error.code == "malformed_message"
    assert "colour" in error.message


@each_contract
def test_a_newer_version_is_not_mistaken_for_damage(sample):
    error = refusal(sample, schema_version=3, colour="green")
    assert error.code == "schema_too_new"
    assert "Upgrade" in error.message


@pytest.mark.parametrize(
    "changes",
    [{"tick": -1}, {"tick": "3"}, {"actor_id": ""}, {"status": "fine"}, {"schema_version": 0}],
    ids=str,
)
def test_a_value_out_of_range_is_malformed(changes):
    assert refusal(RESULT, **changes).code == "malformed_message"
