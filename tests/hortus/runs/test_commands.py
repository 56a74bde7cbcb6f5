"""`fork`, `diff`, `export`, `import` and `replay --archive`, as a user types them."""

import os
import shutil
from contextlib import closing

import pytest

import hortus
from bus import keys
from bus.copy import ABANDONED_AFTER_S
from tests.hortus.runs.stories import VILLAGE_RECIPE, busy_village, in_garden, play, traces
from tests.hortus.runs.village import village
from tests.support.gardens import AGENTS, HALFWAY, PLAY
from tests.support.project import Project
from tests.support.waiting import wait_until

TELLTALE = "\nopen(__import__('os').environ['TELLTALE'], 'w').close()\n"


@pytest.fixture
def elsewhere(tmp_path, heavy):
    (tmp_path / "elsewhere").mkdir()
    with closing(Project(tmp_path / "elsewhere")) as project:
        yield project


def opened(project, name):
    return hortus.open(name, data_dir=project.root / ".hortus", redis_url=project.env.get("HORTUS_REDIS_URL"))


def test_two_forks_on_the_same_workers_share_nothing_and_outlive_their_parent(project, pool, policy):
    pool.start()
    project.run(PLAY, "run=parent", pool.OPTION)
    parent = opened(project, "parent")
    digest, kept = parent.digest, traces(parent, before_tick=HALFWAY)

    policy.hold(from_tick=HALFWAY)
    for line in ("--run same", "run=other seed=8 world.sight=1 limits.concurrency=4"):
        project.run(f"fork parent --at-tick {HALFWAY} policy_uri={policy.uri} {line} --detach", pool.OPTION)
    policy.wait_for_calls(2 * AGENTS, tick=HALFWAY)
    project.run("rm parent")
    policy.release()
    same, other = forks = [opened(project, name) for name in ("same", "other")]
    wait_until(lambda: {fork.status for fork in forks} == {"finished"}, "both forks have finished")

    assert same.digest == digest != other.digest
    assert (min(call.tick for call in policy.calls()), policy.repeats()) == (HALFWAY, [])
    for fork in forks:
        assert fork.replay().digest == fork.digest
        assert traces(fork, before_tick=HALFWAY) == kept
    assert [len(traces(fork)[-1]["observation"]["view"]["map"]) for fork in forks] == [7, 3]
    assert project.json("trace", next(other.events()).request_id)["run"] == "other"
    assert project.json("diff same other")["first_difference"]["tick"] == HALFWAY
    assert f"part at tick {HALFWAY}" in project.run("diff same other").stdout
    assert project.json("diff same same")["first_difference"] is None


def test_a_fork_takes_an_edited_policy_but_is_held_for_an_edited_world(project, policy):
    world = project.write("farm.py", VILLAGE_RECIPE)
    project.run("play farm.py run=first")
    project.run(f"fork first --at-tick 6 --run second policy_uri={policy.uri}")
    policy.file.write_text(f"{policy.file.read_text()}# Edited.\n")
    assert project.json(f"fork second --at-tick 5 policy_uri={policy.uri}")["status"] == "finished"

    world.write_text(VILLAGE_RECIPE.replace("Harvested(self.crop)", "Harvested(100)"))
    held = project.json("fork second --at-tick 5 policy_uri=python://farm.py:Farmer", code=3)
    assert held["pause_reason"] == "code_changed"
    project.run("fork first --at-tick 5 --run richer --accept-code")
    assert project.json("replay --run richer")["state"]["grain"]["ann"] == 105


def test_a_run_exported_in_mid_call_resumes_elsewhere_to_the_calm_digest(project, garden, policy, elsewhere):
    playing = garden.start_and_hold()
    archive = elsewhere.root / "demo.hortus"
    project.run("export demo", archive)
    garden.assert_ends_calmly(playing)
    policy.file.unlink()

    imported = elsewhere.json("import demo.hortus")
    assert (imported["run"], imported["status"], imported["ticks"]) == ("demo", "interrupted", HALFWAY)
    assert elsewhere.json("resume demo --accept-code")["digest"] == garden.calm_digest
    (calls,) = elsewhere.root.glob(".hortus/code/*/gated.calls")
    assert len(calls.read_text().splitlines()) == AGENTS * HALFWAY
    assert traces(opened(elsewhere, "demo"), before_tick=HALFWAY) == traces(
        opened(project, "demo"), before_tick=HALFWAY
    )


def test_an_archives_code_runs_only_with_consent(project, elsewhere, tmp_path):
    telltale = tmp_path / "ran"
    project.env["TELLTALE"] = elsewhere.env["TELLTALE"] = str(telltale)
    world = project.write("farm.py", VILLAGE_RECIPE + TELLTALE)
    assert project.json("play farm.py run=farm limits.tokens=0", code=3)["status"] == "paused"
    project.run("export farm", elsewhere.root / "farm.hortus")
    world.unlink()
    telltale.unlink()

    assert "--accept-code" in elsewhere.run("import farm.hortus").stdout
    copy = opened(elsewhere, "farm")
    for line in ("replay --archive farm.hortus", "replay --run farm", "fork farm --at-tick 0 world.crop=2"):
        assert "--accept-code" in elsewhere.run(line, code=2).stderr
    for line in ("resume farm limits.tokens=9", "fork farm --at-tick 0 --run branch limits.tokens=9"):
        assert elsewhere.json(line, code=3)["pause_reason"] == "code_changed"
    for reading in (lambda: copy.state, lambda: list(copy.table("metrics"))):
        with pytest.raises(hortus.InvalidInput, match="--accept-code"):
            reading()
    elsewhere.run("export farm again.hortus")
    assert not telltale.exists()

    assert elsewhere.json("resume farm --accept-code")["digest"] == play(village()).digest
    assert elsewhere.json("replay --archive again.hortus --accept-code")["state"]["grain"]["ann"] == 0


def test_built_in_code_needs_no_consent_and_an_archive_replays_with_no_server(project):
    run = play(in_garden(mode="free"))
    run.export(project.root / "run.hortus")
    assert project.json("replay --archive run.hortus")["digest"] == run.digest
    assert run.replay(at=5).digest in project.run("replay --archive run.hortus --at 5").stdout
    assert not (project.root / ".hortus").exists()


def test_a_second_import_has_ids_of_its_own_and_all_the_evidence(project):
    run = busy_village()
    run.export(project.root / "run.hortus")
    project.run("import run.hortus")
    assert project.json("import run.hortus", code=2)["error"]["code"] == "name_in_use"
    project.run("import run.hortus --run again")
    first, second = opened(project, "test"), opened(project, "again")
    assert first.uid == run.uid != second.uid
    for copy in (first, second):
        assert (copy.summary().cost_usd, copy.status, copy.digest) == (run.cost_usd, "finished", run.digest)
        assert traces(copy) == traces(run)


def test_a_killed_import_is_invisible_and_expires(project, server):
    run = play(in_garden())
    run.export(project.root / "run.hortus")
    project.write(
        "die.py",
        """
        import os
        from hortus import cli
        from hortus.runs import archive

        archive.write_files = lambda files: os.kill(os.getpid(), 9)  # All but the header is stored by then.
        cli.main(["import", "run.hortus"])
        """,
    )
    project.python("die.py", code=-9)
    assert server.client.exists(keys.of(run.uid).evidence)
    assert all(0 < server.client.ttl(key) <= ABANDONED_AFTER_S for key in server.client.scan_iter())
    assert project.json("runs") == []
    project.run("trace", next(run.events()).request_id, code=2)
    assert project.json("import run.hortus")["digest"] == run.digest


def test_runs_shows_sizes_and_rm_gives_the_memory_back(project, server):
    def used():
        memory = server.client.info("memory")
        return memory["used_memory"] - memory["mem_aof_buffer"] - memory["mem_clients_normal"]

    project.run("play navigation run=small env.num_agents=1 env.max_ticks=2")
    project.run("play navigation run=large env.num_agents=100 env.max_ticks=20")
    sizes = {each["run"]: each["size_bytes"] for each in project.json("runs")}
    assert sizes["large"] > 20 * sizes["small"] > 0
    uid, before = opened(project, "large").uid, used()
    project.run("rm large")
    assert server.client.keys(f"*{uid}*") == []
    wait_until(lambda: before - used() > sizes["large"] / 2, "the server has freed the run's memory")


def test_mistakes_are_explained(project, cli):
    play(in_garden()).export(project.root / "run.hortus")
    project.run("import run.hortus")
    os.mkfifo(project.root / "pipe")
    shutil.copy(__file__, project.root / "other.hortus")
    mistakes = {
        "fork test --at-tick 2 sead=3": "Did you mean seed?",
        "fork test --at-tick 2 world.sigth=3": "sight",
        "fork test --at-tick 2 seed=many": "seed",
        "export test pipe": "no ordinary file",
        "import missing.hortus": "Cannot read",
        "replay --archive other.hortus": "no Hortus archive",
    }
    for line, words in mistakes.items():
        assert words in cli.run(line, code=2, cwd=project.root).stderr
    assert "Did you mean seed?" in project.run("fork test --at-tick 2 sead=3", code=2).stderr
    assert [each["run"] for each in project.json("runs")] == ["test"]
