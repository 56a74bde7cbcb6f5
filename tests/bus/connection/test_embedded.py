"""The life of a data directory's private server."""

import re
import shutil
import stat
from contextlib import closing

import pytest

from bus.connection.location import Location
from tests.support.processes import kill
from tests.support.waiting import wait_until

PLAY = "play navigation env.max_ticks=2"


@pytest.fixture
def store(project):
    """A client of the project's server, which keeps it up."""
    with closing(Location(project.root / ".hortus").open()) as store:
        yield store


def names(runs):
    return [each["run"] for each in runs]


def test_it_is_private_durable_and_never_evicts(store):
    wanted = {"port": "0", "appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    assert store.client.config_get(*wanted) == wanted
    for path in (store.server.socket, store.server.socket.parent):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700


def test_a_directory_has_one_server_by_whatever_path_it_is_reached(project, store):
    (server,) = project.server_pids()
    (project.root / "link").symlink_to(".hortus")
    project.run(PLAY, "run=a", "--data-dir=link")

    assert names(project.json("runs", env={"TMPDIR": str(project.root)})) == ["a"]
    assert project.server_pids() == [server]


def test_each_directory_has_its_own(project):
    project.run(PLAY, "run=a", "--data-dir=one")
    project.run(PLAY, "run=b", env={"HORTUS_DATA_DIR": "two"})
    assert names(project.json("runs --data-dir=one", env={"HORTUS_DATA_DIR": "two"})) == ["a"]
    assert names(project.json("runs --data-dir=two")) == ["b"]


def test_it_stops_after_its_last_client_and_the_next_one_finds_the_runs(project):
    project.run(PLAY, "run=a")
    wait_until(lambda: not project.processes(), "the server has stopped")
    assert names(project.json("runs")) == ["a"]


def test_it_stops_after_a_last_client_that_was_killed(project):
    worker = project.start("worker agent")
    worker.wait_to_say("serves the pool")
    kill(worker.pid)
    wait_until(lambda: not project.processes(), "the server has stopped")


def test_any_client_starts_it_again(project, store):
    store.client.set("acknowledged", "yes")
    kill(*project.server_pids())
    assert store.do(lambda client: client.get("acknowledged")) == b"yes"


def test_a_copied_directory_is_a_world_of_its_own(project, store):
    digest = project.json(PLAY, "run=a")["digest"]
    shutil.copytree(project.root / ".hortus", project.root / "copy")

    assert project.json("replay --run a --data-dir=copy")["digest"] == digest
    project.run("rm a --data-dir=copy")
    assert names(project.json("runs")) == ["a"]


def test_a_deleted_directory_is_a_fresh_start_even_while_its_server_lingers(project, store):
    project.run(PLAY, "run=a")
    shutil.rmtree(project.root / ".hortus")
    project.run(PLAY, "run=b")
    assert names(project.json("runs")) == ["b"]


@pytest.mark.parametrize(
    "path",
    ['my gärten 庭/it\'s "here" {now} $HOME; 100%', "/".join(["long" * 50] * 5)],
    ids=["odd", "long"],
)
def test_any_working_directory_will_do(project, policy, path):
    folder = project.root / path
    folder.mkdir(parents=True)
    shutil.copy(policy.file, folder)
    played = project.json(PLAY, "run=a", f"policy_uri={policy.uri}", cwd=folder)
    assert project.json("replay --run a", cwd=folder)["digest"] == played["digest"]


def test_git_is_told_to_ignore_its_files(project):
    project.run(PLAY)
    project.spawn("git", "init").wait(0)
    assert project.spawn("git", "status", "--porcelain").wait(0).stdout == ""


def append_to_its_file(project, ending):
    project.run(PLAY, "run=a")
    project.kill_everything()
    (file,) = project.root.glob(".hortus/server/appendonlydir/*.incr.aof")
    file.write_bytes(file.read_bytes() + ending)


@pytest.mark.parametrize("half_written", [b"", b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSE"])
def test_the_zeros_that_a_power_cut_leaves_in_its_file_are_removed(project, half_written):
    append_to_its_file(project, half_written + bytes(100_000))
    listed = project.run("runs --json")
    assert names(listed.json) == ["a"]
    assert "100,000 zero bytes" in listed.stderr


def test_other_damage_to_its_file_is_named_and_not_blamed_on_its_version(project):
    append_to_its_file(project, b"rubbish\r\n")
    refusal = project.run("runs", code=2).stderr
    assert "appendonlydir is damaged" in refusal
    # The server's log is quoted, and a time such as 20:32:27.011 is no version.
    assert "7.0" not in re.sub(r"\d\d:\d\d:\d\d\.\d{3}", "", refusal)
