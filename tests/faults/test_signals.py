"""Ctrl-C, Ctrl-Z and SIGTERM."""

import os
import signal

import pytest

from tests.support.gardens import AGENTS, HALFWAY
from tests.support.waiting import wait_until


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_keeps_the_replies_in_flight(project, garden, policy, number):
    play = garden.start_and_hold()
    os.killpg(play.pid, number)  # A terminal signals the whole group.
    play.wait_to_say("Waiting for the calls in flight")
    policy.release()

    assert play.wait(130).json["status"] == "interrupted"
    assert "hortus resume demo" in play.stderr
    assert "Traceback" not in play.stderr
    assert project.worker_pids() == []
    garden.assert_ends_calmly(garden.resume())


def test_the_workers_of_a_suspended_command_keep_their_replies_and_start_no_more(project, garden, policy):
    play = garden.start_and_hold()
    play.signal(signal.SIGSTOP)  # The kernel ignores Ctrl-Z's own signal where there is no shell.
    wait_until(lambda: not project.worker_pids("agent"), "the idle workers have left")
    policy.release()
    wait_until(lambda: not project.worker_pids(), "all the workers have left")
    assert len(policy.calls()) == AGENTS * (HALFWAY + 1)

    play.signal(signal.SIGCONT)
    garden.assert_ends_calmly(play)


def test_a_second_ctrl_c_does_not_wait(project, garden):
    play = garden.start_and_hold()
    play.signal(signal.SIGINT)
    play.wait_to_say("Ctrl-C stops at once")
    play.signal(signal.SIGINT)

    assert play.wait(130).json["waiting"] == []
    assert "hortus resume demo" in play.stderr
    assert project.worker_pids() == []
    garden.assert_ends_calmly(garden.resume(), asked_again=AGENTS)


def test_ctrl_c_leaves_a_run_to_its_standing_workers(project, garden, pool):
    pool.start()
    play = garden.start_and_hold(pool.OPTION)
    play.signal(signal.SIGINT)
    assert play.wait(130).json["status"] == "running"
    garden.assert_ends_calmly(garden.resume())


def test_ctrl_c_while_the_workers_start_leaves_nothing_behind(project, garden, policy):
    policy.hold(from_tick=0)
    play = garden.start()
    wait_until(project.worker_pids, "a worker is starting")
    play.signal(signal.SIGINT)
    wait_until(lambda: play.code is not None or "Waiting" in play.stderr, "the command has heard")
    policy.release()

    assert "Traceback" not in play.wait(130).stderr
    # One that was being started at that very moment is not waited for. It exits on finding its parent gone.
    wait_until(lambda: not project.worker_pids(), "the workers are gone")
    assert isinstance(play.json, dict)


def test_ctrl_c_ends_a_command_whose_server_is_away(project, garden, server):
    play = garden.start_and_hold()
    server.kill()
    play.signal(signal.SIGINT)
    play.wait_to_say("Ctrl-C stops at once")
    play.signal(signal.SIGINT)

    assert "hortus resume demo" in play.wait(130).stderr
    assert project.worker_pids() == []
    assert isinstance(play.json, dict)
