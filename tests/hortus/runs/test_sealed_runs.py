"""Sealing as users meet it, with real processes."""

import shutil
from pathlib import Path

import pytest
import redis

from bus.connection.embedded import EmbeddedServer
from tests.support.gardens import PLAY
from tests.support.processes import kill
from tests.support.waiting import wait_until

LONG = """
import random
import sys

import hortus


class Library(hortus.World[int]):
    def initial(self, context):
        return 0

    def observe(self, state, actor_id):
        return random.Random(actor_id).randbytes(20_000).hex()


async def policy(observation, turn: hortus.Turn):
    with open("asked", "a") as notes:
        notes.write(observation.request_id + "\\n")
    return hortus.Decision(action="wait", reason=observation.view[:8])


if __name__ == "__main__":
    agents = [hortus.Agent(f"a{seat}", policy=policy) for seat in range(20)]
    spec = hortus.RunSpec(world=Library(), agents=agents, max_ticks=80, mode=sys.argv[1])
    hortus.run(spec, name="long", progress=False)
"""


def segments(project):
    return sorted(project.root.glob(".hortus/server/segments/*/*"))


def size_of(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_run_that_is_partly_sealed_survives_a_kill_and_is_read_whole(project, mode):
    project.start_python(project.write("long.py", LONG), mode)
    wait_until(lambda: len(segments(project)) > 1, "it is being sealed")
    project.kill_everything()
    assert project.json("resume long")["decisions"] == 1_600

    rows = project.json("table long decisions")
    assert len(rows) == len({row["request_id"] for row in rows if row["status"] == "ok"}) == 1_600
    assert len((project.root / "asked").read_text().split()) <= 1_600 + 40
    assert project.json("trace", rows[0]["request_id"])["observation"]["view"].startswith(rows[0]["reason"])
    assert project.json("fork long --at-tick 78 --run other")["status"] == "finished"
    if mode == "lockstep":
        assert project.json("diff long other")["first_difference"] is None
    project.run("export long long.hortus")
    project.run("import long.hortus --run copy")
    assert project.json("table copy decisions")[-1]["reason"] == rows[-1]["reason"]

    server = project.root / ".hortus/server"
    assert size_of(server / "appendonlydir") < 4_000_000 < size_of(server / "segments")
    for name in ("long", "other", "copy"):
        project.run("rm", name)
    assert size_of(server / "segments") == 0


def test_a_missing_segment_is_named_and_its_run_can_be_removed(project):
    project.run(PLAY, "run=first")
    (file,) = segments(project)
    project.run(PLAY, "run=second")
    file.unlink()
    assert str(file) in project.run("events first", code=None).stderr
    assert project.json("events second") and len(project.json("runs")) == 2
    project.run("rm first")


def test_an_episode_needs_no_segment_of_its_sim(project):
    project.write(
        "mine.py", "import hortus\n\ndef idle(observation):\n    return hortus.Decision(action='wait')"
    )
    played = project.json(
        "sim navigation suite=eval run=set episodes=1 policy_uris=python://mine.py:idle env.max_ticks=2"
    )
    episode = played["episodes"][0]["run"]
    (file,) = (each for each in segments(project) if each.parent.name.startswith(episode.split("-")[1]))
    file.unlink()
    project.run("export", episode, "episode.hortus")


def test_a_full_redis_of_the_first_release_lists_its_runs_and_is_relieved_by_a_store(
    project, server, tmp_path
):
    project.run(PLAY, "run=demo")
    server.client.delete("hortus:runs", "hortus:unsealed")
    server.client.config_set("maxmemory", 1)
    assert [run["run"] for run in project.json("runs --store-url", (tmp_path / "store").as_uri())] == ["demo"]
    project.start("worker executor")
    wait_until(lambda: not server.client.keys("hortus:{*}:evidence"), "it is sealed")


def test_rm_gives_back_the_disk_of_a_run_that_was_never_sealed(project):
    project.run(PLAY, "run=demo")
    server = EmbeddedServer(project.root / ".hortus")
    server.ensure_running()
    with redis.Redis(unix_socket_path=str(server.socket)) as client:
        key = b"hortus:{%s}:records" % client.hget("hortus:names", "demo")
        client.hset(key, mapping={str(number): b"x" * 10_000 for number in range(2_000)})
    project.run("rm demo")
    server.leave()
    assert size_of(project.root / ".hortus/server/appendonlydir") < 1_000_000


def test_a_redis_of_the_users_keeps_everything_until_it_has_a_store(project, server, tmp_path):
    project.run(PLAY, "run=first")
    events, store = project.json("events first"), tmp_path / "a store"
    assert server.client.keys("hortus:{*}:evidence")

    project.run(PLAY, "run=second", "--store-url", store.as_uri())
    executor = project.start("worker executor")
    wait_until(lambda: not server.client.keys("hortus:{*}:evidence"), "both runs are sealed")
    kill(executor.pid)
    assert project.json("events first") == events
    assert store.as_uri() in project.run("runs --store-url", (tmp_path / "other").as_uri(), code=2).stderr

    shutil.move(store, tmp_path / "away")
    assert "Sealing waits" in project.run(PLAY, "run=third").stderr
    assert "cannot be used" in project.run("events first", code=None).stderr
    assert "cannot be used" in project.run("rm first", code=None).stderr
    project.run("rm third")
    assert not store.exists()
    shutil.move(tmp_path / "away", store)
    assert project.json("events first") == events


@pytest.mark.parametrize(
    "url", ["folder", "file://host/folder", "s3://key:secret@bucket", "s3://b?secret=1", "s3://["]
)
def test_a_bad_store_url_is_refused_and_not_noted(project, server, url):
    refusal = project.run("runs --store-url", url, code=2).stderr
    assert "file:///ABSOLUTE/PATH" in refusal and "secret" not in refusal
    assert not server.client.keys()


def test_runs_lists_the_newest_and_those_that_match(project):
    for name in ("lake [1]", "town", "lake [2]"):
        project.run(PLAY, f"run={name}")

    def listed(*words):
        return [run["run"] for run in project.json("runs", *words)]

    assert listed() == ["lake [1]", "town", "lake [2]"]
    assert listed("--limit=2") == ["town", "lake [2]"]
    assert (listed("--match=e ["), listed("--match=*")) == (["lake [1]", "lake [2]"], [])
    assert listed("--match=o", "--limit=1") == ["town"]
    assert all(run["size_bytes"] > 1_000 for run in project.json("runs"))
