"""Any process may die at any moment."""

import random

import pytest

from tests.support.gardens import AGENTS, HALFWAY
from tests.support.processes import kill
from tests.support.waiting import wait_until


@pytest.mark.parametrize(("role", "lost_calls"), [("agent", 0), ("model", AGENTS), ("executor", 0)])
def test_a_run_goes_on_by_itself_after_a_worker_is_killed(project, garden, role, lost_calls):
    play = garden.start_and_hold()
    (worker,) = project.worker_pids(role)
    kill(worker)
    garden.assert_ends_calmly(play, asked_again=lost_calls)


def test_a_run_goes_on_by_itself_after_the_server_is_killed(project, garden):
    play = garden.start_and_hold()
    (server,) = project.server_pids()
    kill(server)
    garden.assert_ends_calmly(play)


def test_replies_that_come_while_the_server_is_away_are_kept(garden, policy, server):
    play = garden.start_and_hold()
    server.kill()
    policy.release()
    policy.wait_for_replies(AGENTS, tick=HALFWAY)
    server.start()
    garden.assert_ends_calmly(play)


def test_workers_follow_a_killed_command_and_resume_finishes_its_run(project, garden, policy):
    kill(garden.start_and_hold().pid)
    wait_until(lambda: not project.worker_pids(), "the workers have gone too")
    assert project.summary("demo")["status"] == "interrupted"
    garden.assert_ends_calmly(garden.resume(), asked_again=AGENTS)


@pytest.mark.smoke
def test_resume_finishes_a_run_after_everything_is_killed(project, garden):
    garden.start_and_hold()
    project.kill_everything()
    garden.assert_ends_calmly(garden.resume(), asked_again=AGENTS)


def test_a_last_write_that_is_torn_is_dropped_whole(project, garden):
    garden.start_and_hold()
    project.kill_everything()
    (file,) = project.root.glob(".hortus/server/*/*.incr.aof")
    written = file.read_bytes()
    file.write_bytes(written[: written.rindex(b":records") + 3])  # In the middle of the last commit.
    garden.assert_ends_calmly(garden.resume(), asked_again=AGENTS)


def test_standing_workers_take_over_from_killed_ones_when_their_leases_end(garden, pool):
    first = pool.start()
    play = garden.start_and_hold(pool.OPTION)
    pool.start()
    kill(*(worker.pid for worker in first.values()))
    garden.assert_ends_calmly(play, asked_again=AGENTS)


def test_kills_at_any_moment_of_a_busy_run_do_not_change_its_story(project, policy):
    """No gate picks the moment here, so a kill may land in the middle of anything."""
    line = "play navigation env.num_agents=10 env.max_ticks=120 --json"
    play, chance = project.start(line, f"policy_uri={policy.uri}"), random.Random(0)
    for tick in range(5, 100, 12):
        policy.wait_for_calls(1, tick=tick)
        if victims := project.worker_pids() + project.server_pids():
            kill(chance.choice(victims))
    assert play.wait(0).json["digest"] == project.run(line).json["digest"]
