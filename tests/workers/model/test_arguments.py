"""Arguments as small models write them."""

from decimal import Decimal
from typing import Annotated, Any, Literal

import hypothesis
import pydantic
import pytest
from hypothesis import strategies
from msgspec import Meta, Struct

import hortus
from contracts.messages import ToolSchema
from workers.model.arguments import faults, fitted


class Cat(Struct, tag=True):
    lives: int = 9


class Dog(Struct, tag=True):
    lives: str
    friend: "Dog | None" = None


@hortus.tool
def order(
    count: int,
    price: float = 1,
    name: str = "tea",
    note: str | None = "none",
    rush: bool = False,
    size: Literal[1, 2] = 1,
    spot: tuple[int, str] = (0, ""),
    stock: dict[str, list[int]] | None = None,
    pet: Cat | Dog | None = None,
    either: int | str = 0,
    extra: Any = None,
): ...


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"count": "5"}, {"count": 5}),
        (
            {"count": 5.0, "price": "2.5", "size": "2", "rush": "True"},
            {"count": 5, "price": 2.5, "size": 2, "rush": True},
        ),
        ({"name": None, "note": None, "price": None}, {"note": None}),
        ({"spot": ["1", "2"], "stock": {"a": "[1.0]"}}, {"spot": [1, "2"], "stock": {"a": [1]}}),
        ({"pet": {"type": "Cat", "lives": "7"}}, {"pet": {"type": "Cat", "lives": 7}}),
        ({"pet": {"type": "Dog", "lives": "7"}}, None),
        ({"name": "5", "note": "null", "either": "5", "extra": "5"}, None),
    ],
)
def test_a_value_is_read_as_its_type_only_where_it_can_mean_nothing_else(given, wanted):
    result = fitted({"count": 1} | given, order.schema)
    assert repr(result) == repr({"count": 1} | (wanted or given))
    assert faults(result, order.schema) == ""
    order.prepare(result, None)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, '"count" is a required property'),
        ({"count": None}, "count: null"),
        ({"count": "five"}, 'count: "five"'),
        ({"count": "5.5"}, "count: 5.5"),
        ({"count": 1, "price": "NaN"}, 'price: "NaN"'),
        ({"count": 1, "colour": "red"}, "'colour' was unexpected"),
    ],
)
def test_anything_else_is_named_for_the_model_to_mend(given, words):
    assert words in faults(fitted(given, order.schema), order.schema)


NAMES = strategies.sampled_from([*order.schema.parameters["properties"], "type", "lives", "friend"])
VALUES = strategies.recursive(
    strategies.sampled_from([None, True, 1, 2.0, 2.5, 10**30, "1", "1e999", "[1]", "{}", "Cat", "Dog", ""]),
    lambda inner: strategies.lists(inner, max_size=2) | strategies.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@hypothesis.settings(max_examples=300, derandomize=True, database=None, deadline=None)
@hypothesis.given(strategies.dictionaries(NAMES, VALUES, max_size=2))
def test_arguments_that_the_tool_would_take_are_never_changed(given):
    given = {"count": 1} | given
    faults(result := fitted(given, order.schema), order.schema)
    try:
        order.prepare(given, None)
    except hortus.Rejected:
        return
    assert repr(result) == repr(given)


class Circle(pydantic.BaseModel):
    size: int = 1


class Box(Circle):
    depth: int = 2


@hortus.tool
def draw(
    shape: Circle | Box | None = None,
    name: Annotated[str, Meta(pattern=r"^\w+$")] = "a",
    price: Decimal = Decimal(1),
    tags: frozenset[str] = frozenset(),
): ...


@pytest.mark.parametrize(
    "given", [{"shape": {"size": None}}, {"name": "Zoë"}, {"price": 1.5}, {"tags": ["a", "a"]}]
)
def test_what_the_tool_can_take_needs_no_repair(given):
    result = fitted(given, draw.schema)
    assert faults(result, draw.schema) == ""
    draw.prepare(result, None)


def test_an_old_schema_with_required_on_a_property_is_read():
    inner = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": True}
    tool = ToolSchema("old", "", {"properties": {"inner": inner}})
    assert fitted({"inner": {"n": "1"}}, tool) == {"inner": {"n": 1}}
