"""Tools as people write them: with pydantic, as methods and partials, and with everyday results."""

import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import pandas
import pytest
from pydantic import BaseModel, Field

import hortus
from tests.workers.executor.kit import agent, call, play, play_one, result, results, traces


class Order(BaseModel):
    item: str
    count: int = Field(2, ge=1)


def refund(order: Order, cents: Annotated[int, Field(le=5000)], fee: int = Field(30, ge=0)) -> Order:
    return Order(item=f"{order.item} {cents - fee}", count=order.count)


def test_a_tool_takes_and_returns_models_and_gets_the_defaults_of_its_fields():
    run = play_one(refund, "refund", order={"item": "tea"}, cents=100)
    assert result(run).value == {"item": "tea 70", "count": 2}
    shown = next(each for each in traces(run)[0].observation.tools if each.name == "refund").parameters
    assert (shown["required"], shown["properties"]["cents"]["maximum"]) == (["order", "cents"], 5000)


@pytest.mark.parametrize("wrong", [{"cents": 999_999}, {"fee": -1}, {"order": {"item": "tea", "count": 0}}])
def test_the_bounds_of_a_field_are_kept(wrong):
    seen = result(play_one(refund, "refund", **{"order": {"item": "tea"}, "cents": 1} | wrong))
    assert (seen.status, seen.code) == ("rejected", "invalid_arguments")


def takes_a_function(then: Callable[[], int]): ...
def takes_an_array(points: np.ndarray): ...
def mixes_bounds(n: Annotated[int, Field(le=5), msgspec.Meta(ge=1)]): ...


@pytest.mark.parametrize("function", [takes_a_function, takes_an_array, mixes_bounds])
def test_an_annotation_that_cannot_be_honoured_is_refused(function):
    with pytest.raises(hortus.InvalidInput, match=f"line .*arguments of {function.__name__}"):
        play_one(function, function.__name__)


class Till:
    def __init__(self, fee):
        self.fee = fee

    def charge(self, cents: int):
        return cents + self.fee

    @hortus.tool(effect="pure")
    def quote(self, cents: int, *, rate: int):
        return cents * rate + self.fee


def test_methods_and_partials_are_tools_and_a_bound_argument_cannot_be_given():
    tools = [Till(5).charge, partial(Till(7).quote, rate=10)]
    calls = {"a": call("charge", cents=1), "b": call("quote", cents=1), "c": call("quote", cents=1, rate=0)}
    seen = results(play(*(agent(name, tools, each) for name, each in calls.items())))
    assert (seen["a"].value, seen["b"].value, seen["c"].code) == (6, 17, "invalid_arguments")


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (Path("out/a.txt"), "out/a.txt"),
        (datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02T00:00:00Z"),
        (pandas.Timestamp("2030-01-02"), "2030-01-02T00:00:00"),
        (
            pandas.DataFrame({"z": [1.5, None], "a": ["x", "y"]}),
            [{"z": 1.5, "a": "x"}, {"z": None, "a": "y"}],
        ),
        (pandas.Series({"z": 1, "a": 2}), {"z": 1, "a": 2}),
        ({"z": np.int64(1), "a": np.ones(1), "m": {"b", "a"}}, {"z": 1, "a": [1.0], "m": ["a", "b"]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_everyday_result_is_stored_in_its_own_order(value, stored):
    def fetch():
        return value

    run = play_one(fetch, "fetch")
    assert result(run).status == "ok"
    assert repr(result(run).value) == repr(next(run.events()).payload["value"]) == repr(stored)


def test_a_tool_that_is_not_parallel_can_use_the_callers_connection_in_the_kit():
    db = sqlite3.connect(":memory:")

    @hortus.tool(parallel=False)
    def count():
        return db.execute("select 7").fetchone()[0]

    run = play(*(agent(name, [count], call("count")) for name in "abc"))
    assert [each.value for each in results(run).values()] == [7, 7, 7]


def test_a_tool_that_is_not_parallel_is_called_one_at_a_time_on_the_thread_that_loaded_it(project):
    project.write(
        "desk.py",
        """
        import sqlite3, time, hortus

        db = sqlite3.connect(":memory:")
        db.execute("create table tickets (n)")

        @hortus.tool(parallel=False, timeout=20)
        def ticket():
            (taken,) = db.execute("select count(*) from tickets").fetchone()
            time.sleep(0.01)
            db.execute("insert into tickets values (1)")
            return taken

        class Desk(hortus.World[int]):
            def initial(self, context): return 0
            def observe(self, state, actor_id): return state

        asker = hortus.FakeModel(script=[hortus.Decision(action="ticket")])
        agents = [hortus.Agent(f"a{n}", policy=asker, tools=[ticket]) for n in range(10)]
        run = hortus.run(hortus.RunSpec(world=Desk(), agents=agents, max_ticks=2), progress=False)
        print(sorted(event.payload["value"] for event in run.events() if event.kind == "hortus.tool_result"))
        """,
    )
    assert project.python("desk.py").stdout == f"{list(range(20))}\n"


@pytest.mark.filterwarnings("error")
def test_a_run_says_at_its_end_if_most_of_its_tool_calls_failed():
    def divide(by: int):
        return 1 / by

    def run(*divisors):
        return play(*(agent(f"a{n}", [divide], call("divide", by=by)) for n, by in enumerate(divisors)))

    assert run(0, 1).summary().warnings == ()
    with pytest.warns(UserWarning, match="2 of the run's 3 tool calls failed.*ZeroDivisionError"):
        assert len(run(0, 0, 1).summary().warnings) == 1
