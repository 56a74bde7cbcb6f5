"""Safety comes from the commit, not from timing: workers may stall, overlap and idle."""

import os
import signal

from bus.connection.store import SOCKET_TIMEOUT_S
from tests.support.gardens import AGENTS, HALFWAY
from tests.support.tallies import write_tally
from tests.support.waiting import wait_until


def test_an_executor_that_is_stopped_past_its_lease_changes_nothing_when_it_continues(project, pool):
    first = pool.start()["executor"]
    # It stops with the tick in hand. Its successor then leaves the run unfinished for it to come back to.
    write_tally(
        project,
        act=f"os.getpid() == {first.pid} and state.total == 4 and os.kill(os.getpid(), signal.SIGSTOP)",
    )
    play = project.start("play tally.py run=t max_ticks=1000000 --json", pool.OPTION)
    os.waitid(os.P_PID, first.pid, os.WSTOPPED)
    pool.start(["executor"])
    wait_until(lambda: project.summary("t")["ticks"] > 2, "the other executor has taken over")

    first.signal(signal.SIGCONT)
    first.signal(signal.SIGTERM)  # It commits what it has in hand before it leaves.
    first.wait(0)
    project.run("cancel t")

    summary = play.wait(1).json
    totals = [event["payload"]["total"] for event in project.json("events t") if event["kind"] == "ADDED"]
    assert totals == list(range(1, 2 * summary["ticks"] + 1))
    assert project.json("replay --run t")["digest"] == summary["digest"]


def test_late_replies_of_a_model_worker_that_was_stopped_count_once(project, garden, policy, pool):
    first = pool.start()["model"]
    play = garden.start_and_hold(pool.OPTION)
    first.signal(signal.SIGSTOP)
    pool.start(["model"])
    policy.wait_for_calls(2 * AGENTS, tick=HALFWAY)
    first.signal(signal.SIGCONT)
    garden.assert_ends_calmly(play, asked_again=AGENTS)


def test_old_and_new_workers_overlap_in_a_restart_and_no_call_is_made_twice(garden, pool):
    old = pool.start()
    play = garden.start_and_hold(pool.OPTION)
    pool.start()
    for worker in old.values():
        worker.signal(signal.SIGTERM)
    old["executor"].wait(0)

    garden.assert_ends_calmly(play)
    assert [worker.wait().code for worker in old.values()] == [0] * len(old)


def test_workers_and_their_calls_outlast_the_socket_timeout_and_the_lease(garden, server, pool):
    """The spare workers have nothing to do meanwhile, and would take any call whose lease ran out."""
    busy = pool.start()
    play = garden.start_and_hold(pool.OPTION)
    spare = pool.start()

    def have_all_idled():
        listeners = server.client.client_list("pubsub")
        return listeners and all(int(each["age"]) > SOCKET_TIMEOUT_S + 2 for each in listeners)

    wait_until(have_all_idled, "the workers have idled past the timeout")
    garden.assert_ends_calmly(play)
    for worker in (*busy.values(), *spare.values()):
        assert worker.code is None
        assert "Traceback" not in worker.stderr
