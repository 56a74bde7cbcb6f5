"""A store with no room pauses the run, and keeps the replies in hand."""

from contextlib import suppress

import pytest

from tests.support.disks import mounted


@pytest.fixture
def small_disk(project):
    """The project's data directory, on a file system of its own."""
    with mounted(project.root / ".hortus", "size=24m") as folder:
        yield folder
        project.kill_everything()


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    return folder / "filler"


def assert_paused_as_full(command):
    summary = command.wait(3).json
    assert (summary["status"], summary["pause_reason"]) == ("paused", "store_full")
    assert "hortus resume demo" in command.stderr
    assert "Traceback" not in command.stderr


def test_maxmemory_pauses_the_run_until_there_is_room(garden, policy, server):
    play = garden.start_and_hold()
    server.client.config_set("maxmemory", 1)
    policy.release()
    assert_paused_as_full(play)
    assert_paused_as_full(garden.resume())

    server.client.config_set("maxmemory", 0)
    garden.assert_ends_calmly(garden.resume())


def test_a_full_server_refuses_a_new_run_and_lets_old_ones_be_read_and_removed(project, server):
    digest = project.json("play navigation run=old env.max_ticks=2")["digest"]
    server.client.config_set("maxmemory", 1)

    assert "hortus rm" in project.run("play navigation run=new", code=3).stderr
    assert project.json("replay --run old")["digest"] == digest
    project.run("rm old")
    assert project.json("runs") == []


def test_a_full_disk_pauses_the_run_until_there_is_room(garden, policy, small_disk):
    play = garden.start_and_hold()
    filler = fill(small_disk)
    policy.release()
    assert_paused_as_full(play)

    filler.unlink()
    garden.assert_ends_calmly(garden.resume())
