"""What a model is told of a function, and what the function is given."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta

import hortus
from tests.workers.executor.kit import agent, call, play, play_one, result, results, traces


@dataclass
class Address:
    street: str


@hortus.tool(approval=False)
def ship(
    to: Address,
    context: hortus.ToolContext,
    count: Annotated[int, Meta(ge=1, description="How many")] = 3,
    speed: Literal["fast", "slow"] = "slow",
):
    """Send parcels.

    They go today.
    """
    return [to.street, count, speed, context]


def test_the_model_sees_the_docstring_and_the_signature_without_the_context():
    (trace,) = traces(play_one(ship, to={"street": "Elm"}))
    schema = next(tool for tool in trace.observation.tools if tool.name == "ship")
    assert schema.description == "Send parcels.\n\nThey go today."
    assert schema.parameters["required"] == ["to"]
    assert schema.parameters["additionalProperties"] is False
    assert schema.parameters["$defs"]["Address"]["required"] == ["street"]
    assert schema.parameters["properties"] == {
        "to": {"$ref": "#/$defs/Address"},
        "count": {"type": "integer", "minimum": 1, "description": "How many"},
        "speed": {"enum": ["fast", "slow"]},
    }


def test_the_function_gets_typed_arguments_its_own_defaults_and_the_context():
    seen = result(play_one(ship, to={"street": "Elm"}))
    context = {"request_id": seen.request_id, "run": "test", "actor_id": "ann"}
    assert seen.value == ["Elm", 3, "slow", context]


@pytest.mark.parametrize(
    "wrong",
    [{"to": "Elm"}, {"count": 0}, {"speed": "warp"}, {"colour": "red"}, {"context": {"run": "other"}}],
)
def test_wrong_arguments_are_rejected_before_any_intent(wrong):
    run = play_one(ship, **{"to": {"street": "Elm"}} | wrong)
    assert (result(run).status, result(run).code) == ("rejected", "invalid_arguments")
    assert [attempt.outcome for attempt in traces(run)[0].tool_attempts] == ["rejected"]


def test_plain_async_and_undecorated_functions_are_all_tools():
    @hortus.tool
    def plain():
        return 1

    @hortus.tool(effect="pure")
    async def awaited():
        await asyncio.sleep(0)
        return 2

    def bare():
        return 3

    run = play(*(agent(tool.__name__, [tool], call(tool.__name__)) for tool in (plain, awaited, bare)))
    assert {name: seen.value for name, seen in results(run).items()} == {"plain": 1, "awaited": 2, "bare": 3}
    assert (plain(), plain.terms.effect, plain.terms.approval) == (1, "once", False)


@pytest.mark.parametrize(
    "terms",
    [{"effect": "twice"}, {"timeout": 0}, {"timeout": float("nan")}, {"timeout": "5"}, {"approval": 1}],
)
def test_wrong_terms_are_refused_where_they_are_written(terms):
    with pytest.raises(hortus.InvalidInput):
        hortus.tool(**terms)


def takes_any_number(*words): ...
def takes_a_lock(lock: asyncio.Lock): ...
def takes_the_unknown(thing: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize("function", [takes_any_number, takes_a_lock, takes_the_unknown])
def test_a_signature_that_no_model_can_fill_is_refused_with_its_line(function):
    with pytest.raises(hortus.InvalidInput, match=r"test_signatures\.py, line \d+"):
        play(agent("ann", [function]))


def test_a_tool_cannot_take_the_name_of_an_action():
    def wait(): ...

    with pytest.raises(hortus.InvalidInput, match="have the name wait"):
        play(agent("ann", [wait]))
