"""`hortus worker`, `--pool` and `--detach`."""

import signal

from tests.support.gardens import AGENTS, HALFWAY, PLAY
from tests.support.waiting import wait_until


def test_a_pool_serves_a_run_and_the_command_starts_no_worker(project, garden, pool):
    workers = pool.start()
    play = garden.start_and_hold(pool.OPTION)
    assert set(project.worker_pids()) == {worker.pid for worker in workers.values()}
    garden.assert_ends_calmly(play)


def test_detach_returns_at_once_and_the_pool_plays_on(project, garden, policy, pool):
    pool.start()
    play = garden.start_and_hold(pool.OPTION, "--detach")
    assert play.wait(0).json["status"] == "running"

    policy.release()
    wait_until(lambda: project.summary("demo")["status"] == "finished", "the run has finished")
    assert project.summary("demo")["digest"] == garden.calm_digest


def test_a_run_waits_for_a_pool_that_is_not_there_yet_and_says_so(garden, pool):
    play = garden.start(pool.OPTION)
    play.wait_to_say("hortus worker")
    pool.start()
    garden.assert_ends_calmly(play)


def test_a_pool_leaves_the_runs_of_others_alone(project, garden, policy, pool):
    standing = pool.start()["model"]
    project.run(PLAY, "run=elsewhere", "--pool=other", "--detach")
    garden.assert_ends_calmly(garden.start())

    assert standing.pid not in {call.pid for call in policy.calls()}
    assert project.summary("elsewhere")["ticks"] == 0


def test_a_worker_with_no_pool_named_serves_the_default_one(project):
    worker = project.start("worker model")
    (listed,) = wait_until(lambda: project.json("status")["workers"], "the worker is listed")
    assert (listed["role"], listed["pid"], listed["pool"]) == ("model", worker.pid, "default")


def test_on_sigterm_a_worker_finishes_its_calls_and_exits_0(project, garden, policy, pool):
    workers = pool.start()
    play = garden.start_and_hold(pool.OPTION)
    for worker in workers.values():
        worker.signal(signal.SIGTERM)
    workers["agent"].wait(0)
    assert workers["model"].code is None

    policy.release()
    for worker in workers.values():
        worker.wait(0)
    assert project.json("status")["workers"] == []
    assert len(policy.calls()) == AGENTS * (HALFWAY + 1)

    pool.start()
    garden.assert_ends_calmly(play)


def test_sigterm_to_a_worker_that_is_still_starting_ends_it_with_0(project):
    worker = project.start("worker executor")
    worker.wait_to_say("serves the pool")
    worker.signal(signal.SIGTERM)
    worker.wait(0)
