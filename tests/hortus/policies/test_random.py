import asyncio
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from contracts.messages import ToolSchema
from hortus import Observation
from hortus.policies import RandomModel


class Tree(Struct):
    branches: list["Tree"]
    parent: "Tree | None"


class Order(Struct, forbid_unknown_fields=True):
    side: Literal["buy", "sell"]
    shares: Annotated[int, Meta(gt=0, lt=4)]
    lot: Annotated[int, Meta(ge=15, multiple_of=100)]
    debt: Annotated[int, Meta(le=-50)]
    price: Annotated[float, Meta(gt=0, le=0.5)]
    urgent: bool
    note: Annotated[str, Meta(min_length=12, max_length=13)]
    route: Annotated[list[int], Meta(min_length=1, max_length=2)]
    pair: tuple[int, str]
    labels: dict[str, int]
    limit: int | None
    tree: Tree
    rush: bool = False


def tool(name, parameters=None):
    return ToolSchema(name, "", parameters or {"type": "object"})


def decisions(*tools, request_id="r", count=200):
    async def each():
        fixed = {"request_id": request_id, "actor_id": "a", "tick": 0, "world_revision": 0, "view": None}
        return [await RandomModel().decide(Observation(**fixed, seed=n, tools=tools)) for n in range(count)]

    return asyncio.run(each())


def test_arguments_fit_the_schema_and_cover_it():
    drawn = decisions(tool("order", msgspec.json.schema(Order)))
    orders = [msgspec.convert(decision.arguments, Order) for decision in drawn]
    assert {order.side for order in orders} == {"buy", "sell"}
    assert {order.shares for order in orders} == {1, 2, 3}
    assert {order.limit is None for order in orders} == {order.rush for order in orders} == {True, False}


def test_the_seed_alone_decides():
    order = tool("order", msgspec.json.schema(Order))
    assert decisions(order, request_id="one", count=10) == decisions(order, request_id="two", count=10)


def test_the_worlds_actions_come_before_the_built_in_ones():
    tools = map(tool, ("wait", "move", "remember", "drink", "send_message"))
    assert {decision.action for decision in decisions(*tools)} == {"move", "drink"}


def test_with_no_world_it_talks_to_all():
    drawn = decisions(tool("wait"), tool("send_message"))
    assert {(d.action, d.arguments.get("to")) for d in drawn} == {("wait", None), ("send_message", "all")}


def test_with_no_tools_it_waits():
    assert decisions(count=1)[0].action == "wait"
