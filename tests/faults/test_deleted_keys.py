"""Queues and snapshots are caches. The log is not."""

import shutil
from typing import get_args

import pytest

from bus import keys
from contracts.records import Queue
from tests.support.gardens import AGENTS


def keys_of_demo(server):
    return keys.of(server.client.hget(keys.NAMES, "demo").decode())


def queues(run):
    return [getattr(run, queue) for queue in get_args(Queue)]


def test_queues_that_are_deleted_in_mid_run_are_rebuilt(garden, server):
    play = garden.start_and_hold()
    assert server.client.delete(*queues(keys_of_demo(server)))
    garden.assert_ends_calmly(play)


def test_groups_that_are_deleted_in_mid_run_are_rebuilt(garden, server):
    play = garden.start_and_hold()
    for queue in filter(server.client.exists, queues(keys_of_demo(server))):
        for group in server.client.xinfo_groups(queue):
            server.client.xgroup_destroy(queue, group["name"])
    garden.assert_ends_calmly(play)


def test_resume_rebuilds_every_cache(project, garden, server):
    garden.start_and_hold()
    project.kill_everything()
    run = keys_of_demo(server)
    assert server.client.delete(*run[run._fields.index("snapshot") :])
    garden.assert_ends_calmly(garden.resume(), asked_again=AGENTS)


def test_a_log_that_is_deleted_in_mid_run_fails_the_run_and_says_why(garden, policy, server):
    play = garden.start_and_hold()
    server.client.delete(keys_of_demo(server).log)
    policy.release()

    assert play.wait(1).json["status"] == "failed"
    assert "log" in play.stderr
    assert not server.client.exists(keys_of_demo(server).log)


@pytest.mark.parametrize("lost", ["log", "all"])
def test_no_fresh_run_takes_the_place_of_one_that_was_deleted(project, garden, policy, server, lost):
    garden.start_and_hold()
    project.kill_everything()
    run, calls = keys_of_demo(server), policy.calls()
    server.client.delete(*([run.log] if lost == "log" else run))

    for line in ("resume demo", "replay --run demo", "events demo"):
        said = project.run(line, code=1).stderr
        assert "deleted" in said
        assert "Traceback" not in said
    assert policy.calls() == calls
    assert not server.client.exists(run.log)
    project.run("rm demo")
    assert project.json("runs") == []


def test_a_server_that_is_emptied_in_mid_run_ends_the_command(garden, policy, server):
    play = garden.start_and_hold()
    server.client.flushall()
    policy.release()
    assert play.wait().code in (1, 2)
    assert "Traceback" not in play.stderr
    assert server.client.keys("hortus:{*") == []


def test_a_data_directory_that_is_deleted_in_mid_run_ends_the_command(project, garden, policy):
    play = garden.start_and_hold()
    shutil.rmtree(project.root / ".hortus")
    policy.release()
    assert play.wait().code in (1, 2)
    assert "data directory" in play.stderr
    assert "Traceback" not in play.stderr
