"""A run that ends lets its `once` calls finish, and lists each as in doubt until it has."""

import asyncio
import threading

import pytest

import hortus
from contracts.errors import CutOff, Unreachable
from tests.support.waiting import wait_until
from tests.workers.engine.test_free_ending import Hall
from tests.workers.executor.desks import Desk
from tests.workers.executor.kit import agent, call, play
from workers.loop.scheduler import Scheduler


def doubts(holds):
    return sorted((hold["kind"], hold["tool"], hold["arguments"]["cents"]) for hold in holds)


@pytest.mark.parametrize("is_async", [False, True], ids=["def", "async def"])
def test_cancel_names_a_call_in_progress_and_lets_it_finish(project, is_async):
    desk = Desk(project, "timeout=150", is_async=is_async, ending="return 'paid in full'")
    playing = desk.start_and_hold()
    cancelled = project.run("cancel desk --json")
    assert doubts(cancelled.json["waiting"]) == [("in_doubt", "pay", 0)]
    assert 'pay {"cents"' in cancelled.stderr
    playing.wait_to_say("Waiting for the calls in flight")

    desk.release()
    assert playing.wait(1).json["waiting"] == []
    assert project.json("trace", desk.calls()[0]["id"])["tool_result"]["value"] == "paid in full"


def test_a_call_that_waits_for_its_turn_does_not_begin_after_a_cancel(project):
    desk = Desk(project, "parallel=False, timeout=150", agents=3)
    desk.file.with_suffix(".gate").touch()
    playing = desk.start()
    desk.wait_for_calls(1)
    project.run("cancel desk")
    playing.wait_to_say("Waiting for the calls in flight")

    desk.release()
    assert (playing.wait(1).json["waiting"], len(desk.calls())) == ([], 1)


@pytest.mark.parametrize("was_held", [False, True], ids=["unnoticed", "already held"])
def test_a_call_whose_worker_died_is_still_in_doubt_after_a_cancel(project, was_held):
    desk = Desk(project)
    desk.start_and_hold()
    project.kill_everything()
    before = desk.resume(code=3)["waiting"] if was_held else []

    (hold,) = project.json("cancel desk")["waiting"]
    assert doubts([hold]) == [("in_doubt", "pay", 0)]
    assert before in ([], [hold])
    assert "has ended" in project.run("resolve --retry", hold["id"], code=2).stderr
    assert project.json("resolve --done", hold["id"])["waiting"] == []


class Leave(hortus.Action):
    """End the run."""


class Left(hortus.Event):
    pass


class Door(Hall):
    actions, events = (Leave,), (Left,)

    def initial(self, context):
        return False

    def act(self, state, action, context):
        return [Left()]

    def evolve(self, state, event, actor_id):
        return True

    def done(self, state):
        return state


@pytest.mark.parametrize("as_a_step", [False, True], ids=["a decision", "a step of a turn"])
@pytest.mark.parametrize("fate", ["returns", "was never sent", "is cut off"])
def test_the_end_of_a_free_run_leaves_in_doubt_only_a_call_with_no_known_outcome(
    monkeypatch, fate, as_a_step
):
    begun, ended, finished = threading.Event(), threading.Event(), []

    def note_the_end(scheduler, uid):
        wind_down(scheduler, uid)
        ended.set()

    wind_down = Scheduler.wind_down
    monkeypatch.setattr(Scheduler, "wind_down", note_the_end)

    @hortus.tool
    async def pay(cents: int):
        begun.set()
        await asyncio.to_thread(wait_until, ended.is_set)
        finished.append(cents)
        if fate != "returns":
            raise (CutOff if fate == "is cut off" else Unreachable)("lost", "No luck.")

    async def pays(observation, turn: hortus.Turn):
        await turn.tool("pay")(cents=5)
        return call("wait")

    async def leaves(observation):
        await asyncio.to_thread(wait_until, begun.is_set)
        return call("leave")

    ann = hortus.Agent("ann", pays, tools=[pay]) if as_a_step else agent("ann", [pay], call("pay", cents=5))
    run = play(ann, hortus.Agent("bob", leaves), world=Door(), mode="free", ticks=5)

    assert (run.status, finished) == ("finished", [5])
    expected = [("in_doubt", "pay", {"cents": 5})] if fate == "is cut off" else []
    assert [(hold.kind, hold.tool, hold.arguments) for hold in run.waiting] == expected
