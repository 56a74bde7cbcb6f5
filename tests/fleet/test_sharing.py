"""Standing workers that share many runs, and come and go."""

import signal
from collections import Counter

import pytest

from tests.support.gardens import AGENTS, HALFWAY, PLAY
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("server")


def test_a_capped_worker_serves_small_runs_beside_one_that_could_fill_it(project, pool, calm_digest):
    """One tick of the large run has more work than the test has time, so only taking turns lets the others end."""
    pool.start(["agent", "executor"])
    project.start("worker model --concurrency 2", pool.OPTION)
    large = "play navigation run=large env.num_agents=2000 policy_uri=fake://?latency_ms=100"
    project.run(large, pool.OPTION, "--detach")

    small = [project.start(PLAY, pool.OPTION, "--json") for _ in range(4)]
    assert [play.wait(0).json["digest"] for play in small] == [calm_digest] * 4
    assert (project.summary("large")["status"], project.summary("large")["ticks"]) == ("running", 0)


def test_workers_join_and_leave_in_mid_run_and_no_call_is_made_twice(project, garden, policy, pool):
    share = AGENTS // 2
    capped = f"worker model --concurrency {share} {pool.OPTION}"
    leaving = [*pool.start(["agent", "executor"]).values(), first := project.start(capped)]
    policy.hold(from_tick=HALFWAY)
    play = garden.start(pool.OPTION)
    policy.wait_for_calls(share, tick=HALFWAY)

    second = project.start(capped)
    calls = policy.wait_for_calls(AGENTS, tick=HALFWAY)
    assert Counter(call.pid for call in calls) == {first.pid: share, second.pid: share}

    for worker in leaving:
        worker.signal(signal.SIGTERM)
    pool.start(["agent", "executor"])
    assert first.code is None, "It has calls in flight."
    garden.assert_ends_calmly(play)
    for worker in leaving:
        worker.wait(0)
    assert {call.pid for call in policy.calls() if call.tick > HALFWAY} == {second.pid}


def test_check_tells_whether_a_worker_of_that_role_and_pool_reaches_the_store(project, pool, server):
    def check(role="model", option=pool.OPTION):
        return project.run("worker", role, option, "--check", code=None)

    worker = pool.start(["model"])["model"]
    assert str(worker.pid) in check().wait(0).stdout
    assert (check("agent").code, check(option="--pool=other").code) == (1, 1)

    worker.signal(signal.SIGSTOP)
    wait_until(lambda: check().code == 1, "a frozen worker is unhealthy")
    worker.signal(signal.SIGCONT)
    wait_until(lambda: check().code == 0, "it is healthy again")

    server.kill()
    assert "Unhealthy" in check().wait(1).stderr
