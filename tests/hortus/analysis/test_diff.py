"""Each cause that `diff` can name."""

import pytest

from tests.hortus.runs.stories import do, in_garden, play, scripted, story
from tests.hortus.runs.village import Harvest, village


@pytest.fixture(scope="module")
def parent():
    return play(village())


def parting(parent, **changes):
    """The difference from a fork at tick 2. It has the same cause from either side."""
    child = parent.fork(2, progress=False, **changes)
    found, mirrored = parent.diff(child), child.diff(parent)
    assert (found.cause, found.tick, found.shared_events) == (mirrored.cause, 2, mirrored.shared_events)
    assert story(parent)[: found.shared_events] == story(child)[: found.shared_events]
    return found


def first_to_act(run):
    return next(event.actor_id for event in run.events() if event.tick == 2)


def test_runs_with_the_same_events_do_not_differ(parent):
    assert parent.diff(play(village())) is None


def test_a_run_that_only_ends_earlier(parent):
    found = parting(parent, max_ticks=2)
    assert (found.cause, found.events[1]) == ("length", None)


def test_an_agent_that_sees_the_same_and_chooses_otherwise(parent):
    found = parting(parent, policy_uri=scripted(do("wait")))
    assert (found.cause, found.actor_id) == ("decision", first_to_act(parent))
    assert [trace.decision.action for trace in found.traces] == ["harvest", "wait"]


def test_an_agent_that_sees_something_else(parent):
    found = parting(parent, world={"sky": "stormy"})
    assert found.cause == "observation"
    assert [trace.observation.view["sky"] for trace in found.traces] == ["clear", "stormy"]


def test_other_instructions_are_something_else_to_see(parent):
    other = play(village(scripted(do("wait")), instructions="Rest."))
    assert parent.diff(other).cause == "observation"


@pytest.mark.parametrize("world", [{"crop": 2}, {"feasts": True}])
def test_the_same_choice_with_another_outcome_late_in_its_turn(parent, world):
    found = parting(parent, world=world)
    assert (found.cause, found.actor_id) == ("outcome", first_to_act(parent))
    assert [trace.tool_call.actor_id for trace in found.traces] == [found.actor_id] * 2


def test_what_was_seen_is_not_blamed_when_the_choice_was_the_same():
    assert parting(play(village(scripted(do("harvest")))), world={"sky": "red", "crop": 2}).cause == "outcome"


def test_the_same_turns_in_another_order(parent):
    found = parting(parent, seed=8)
    assert (found.cause, found.actor_id) == ("order", None)


def test_another_order_does_not_hide_another_decision():
    found = parting(play(in_garden("random://")), seed=8)
    assert found.events[0].actor_id != found.events[1].actor_id
    assert found.cause == "decision"
    assert found.traces[0].decision != found.traces[1].decision


def test_the_world_doing_something_else(parent):
    assert parting(parent, world={"rain": 9}).cause == "world"


def test_other_agents_are_not_another_order(parent):
    assert parent.diff(play(village(names=["eve"]))).cause == "world"


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_input_in_an_agents_name_is_not_its_decision(mode):
    def given(action):
        run = play(village(names=["ann"], wake="message", max_ticks=None, mode=mode))
        action(run)
        return run.resume(progress=False)

    worked = given(lambda run: run.inject(Harvest(), actor_id="ann"))
    found = worked.diff(given(lambda run: run.send("ann", "Wake up")))
    assert (found.cause, found.actor_id, found.tick) == ("world", None, 0)
