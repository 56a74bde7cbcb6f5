"""What comes of a call, and what the agent and the log are told."""

import sys

import pytest

import hortus
from contracts.encoding import MAX_PAYLOAD_BYTES
from tests.workers.executor.kit import agent, call, play, play_one, result, results, traces


def returning(value):
    @hortus.tool
    def give():
        return value

    return give


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_the_agent_sees_the_result_on_its_next_turn(mode):
    run = play(agent("ann", [returning({"b": 1, "a": [2]})], call("give"), call("wait")), ticks=2, mode=mode)
    first, second = traces(run)
    assert [event.kind for event in first.events] == ["hortus.tool_result"]
    assert second.observation.last_result == first.tool_result
    assert first.tool_result.value == {"a": [2], "b": 1}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error", [ValueError("boom"), TimeoutError("boom"), SystemExit("boom")], ids=repr)
def test_an_exception_is_a_failed_result_and_is_not_tried_again(error, is_async):
    calls = []

    def plain():
        calls.append(1)
        raise error

    async def awaited():
        plain()

    seen = result(play_one(hortus.tool(effect="pure")(awaited if is_async else plain)))
    assert (seen.status, seen.code, calls) == ("failed", "tool_raised", [1])
    assert "boom" in seen.detail
    assert __file__ not in seen.detail


def test_a_tool_may_refuse_as_a_world_does():
    @hortus.tool
    def refund():
        raise hortus.Rejected("too_late", "The order is a year old.")

    seen = result(play_one(refund))
    assert (seen.status, seen.code, seen.detail) == ("rejected", "too_late", "The order is a year old.")


def endless():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    "value",
    [object(), sys.stdin, [float("nan")], "\ud800", endless()],
    ids=lambda value: type(value).__name__,
)
def test_a_result_that_cannot_be_stored_is_a_failure_that_says_so(value):
    seen = result(play_one(returning(value)))
    assert (seen.status, seen.code) == ("failed", "unstorable_result")
    assert "The result of give cannot be stored" in seen.detail


def test_the_limit_on_size_is_exact_and_is_stated():
    largest = "x" * (MAX_PAYLOAD_BYTES - len('""'))
    assert result(play_one(returning(largest))).value == largest
    seen = result(play_one(returning(f"{largest}x")))
    assert (seen.status, seen.code) == ("failed", "unstorable_result")
    assert "the limit is 1,048,576" in seen.detail


def test_repeated_deliveries_and_replay_run_no_tool():
    calls = []

    def pay():
        calls.append(1)
        return len(calls)

    run = play(agent("ann", [pay], call("pay")), ticks=2, deliveries=3)
    assert run.replay().digest == run.resume().digest
    assert [trace.tool_result.value for trace in traces(run)] == [1, 2]
    assert len(calls) == 2


def test_a_fake_stands_in_for_a_tool_on_the_same_terms():
    @hortus.tool(approval=True)
    def pay(cents: int, context: hortus.ToolContext):
        raise AssertionError("The real tool ran.")

    agents = agent("ann", [pay], call("pay", cents=5)), agent("bo", [pay], call("pay", cents="five"))
    run = play(*agents, tools={pay: lambda cents: cents + 1})
    (hold,) = run.waiting
    run.approve(hold.id)
    seen = results(run.resume())
    assert (seen["ann"].value, seen["bo"].code) == (6, "invalid_arguments")


def test_a_fake_goes_by_a_name_which_some_agent_must_have():
    def give():
        return "fake"

    ann = agent("ann", [returning("real")], call("give"))
    assert result(play(ann, tools=[give])).value == result(play(ann, tools={"give": give})).value == "fake"
    with pytest.raises(hortus.InvalidInput, match="Did you mean give"):
        play(ann, tools={"gave": give})
