"""Tools on real processes that are killed, stopped and outlasted."""

import signal

import pytest

from bus.queue.consumer import LEASE_MS
from tests.support.processes import kill
from tests.support.waiting import wait_until
from tests.workers.executor.desks import Desk


@pytest.mark.parametrize("effect", ["pure", "idempotent"])
def test_a_repeatable_tool_that_is_killed_runs_again_with_the_same_request_id(project, effect):
    desk = Desk(project, f"effect={effect!r}")
    play = desk.start_and_hold()
    kill(desk.calls()[0]["pid"])
    desk.release()
    play.wait(0)
    first, second = desk.calls()
    assert first["id"] == second["id"]


@pytest.mark.parametrize(
    ("answer", "outcome", "runs"),
    [("--done --result 7", ("ok", 7), 1), ("--failed", ("failed", None), 1), ("--retry", ("ok", 0), 2)],
)
def test_a_once_tool_that_is_killed_is_in_doubt_and_is_not_run_again(project, answer, outcome, runs):
    desk = Desk(project)
    play = desk.start_and_hold()
    kill(desk.calls()[0]["pid"])
    desk.release()
    (hold,) = play.wait(3).json["waiting"]
    assert (hold["kind"], len(desk.calls())) == ("in_doubt", 1)
    assert f"hortus resolve {hold['id']}" in play.stderr

    project.run(f"resolve {hold['id']} {answer}")
    desk.resume()
    seen = desk.results()["a0"]
    assert ((seen["status"], seen["value"]), len(desk.calls())) == (outcome, runs)


def test_the_intent_of_a_once_tool_survives_the_death_of_everything(project):
    desk = Desk(project)
    desk.start_and_hold()
    project.kill_everything()
    desk.release()
    assert (desk.resume(code=3)["pause_reason"], len(desk.calls())) == ("in_doubt", 1)


def test_a_once_tool_that_outlasts_several_leases_runs_once_and_blocks_no_other_run(project, server, pool):
    def now_ms():
        return 1000 * server.client.time()[0]

    pool.start()
    slow = Desk(project, "timeout=150", name="slow", agents=2)
    play = slow.start_and_hold(pool.OPTION)
    three_leases_on = now_ms() + 3 * LEASE_MS

    quick = Desk(project, name="quick")
    quick.start(pool.OPTION).wait(0)
    assert quick.calls()[0]["pid"] == slow.calls()[0]["pid"]

    pool.start(["executor"])
    wait_until(lambda: now_ms() > three_leases_on, "three leases have passed")
    assert project.json("status")["waiting"] == []
    slow.release()
    play.wait(0)
    assert sorted(call["cents"] for call in slow.calls()) == [0, 1]


def test_an_executor_that_is_stopped_past_its_lease_still_settles_its_call(project, pool):
    """Of its two calls in doubt, one then returns. The other times out, and is left to a person."""
    first = pool.start()["executor"]
    returns = Desk(project, name="returns")
    hangs = Desk(project, "timeout=4", name="hangs", is_async=True)
    plays = [desk.start_and_hold(pool.OPTION) for desk in (returns, hangs)]
    first.signal(signal.SIGSTOP)
    pool.start(["executor"])
    late, lost = (play.wait(3).json["waiting"][0] for play in plays)
    assert late["kind"] == lost["kind"] == "in_doubt"

    returns.release()
    first.signal(signal.SIGCONT)
    first.signal(signal.SIGTERM)  # It commits what it has in hand before it leaves.
    first.wait(0)
    assert project.json("status")["waiting"] == [lost]
    assert "has a result already" in project.run("resolve --retry", late["id"], code=2).stderr
    project.run("resolve --failed", lost["id"])
    for desk, status in ((returns, "ok"), (hangs, "failed")):
        desk.resume(pool.OPTION)
        assert (desk.results()["a0"]["status"], len(desk.calls())) == (status, 1)
