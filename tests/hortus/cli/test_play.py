"""`hortus play`, from start to end."""

import shlex

import pytest

import hortus.testing
from contracts.routes import WORLD_ROLES
from hortus.recipes import EnvConfig
from tests.support.gardens import AGENTS, PLAY, TICKS


def test_the_garden_plays_with_no_set_up_and_each_next_step_works(project):
    play = project.run("play navigation")
    summary, steps = play.stdout.split("Try next:\n")

    assert "is finished: 60 ticks, 240 decisions" in summary
    assert project.worker_pids() == []
    assert len(steps.splitlines()) == 4
    for step in steps.splitlines():
        project.run("", *shlex.split(step, comments=True)[1:])


@pytest.mark.smoke
def test_json_is_one_document_and_progress_is_a_few_plain_lines(project):
    play = project.run(PLAY, "--run=demo", "--json")
    expected = {"run": "demo", "status": "finished", "ticks": TICKS, "decisions": AGENTS * TICKS}

    assert play.json.items() >= (expected | {"cost_usd": 0, "pause_reason": None}).items()
    assert play.json.keys() >= {"world_revision", "digest", "seconds"}
    assert 1 <= len(play.stderr.splitlines()) <= 8
    assert "\x1b" not in play.stderr


def test_three_workers_of_each_role_are_processes_of_their_own_and_tell_the_same_story(project, garden):
    play = garden.start_and_hold("--workers=3")
    listed = project.json("status")["workers"]
    for role in WORLD_ROLES:
        pids = {worker["pid"] for worker in listed if worker["role"] == role}
        assert len(pids) == 3
        assert pids == set(project.worker_pids(role))

    garden.assert_ends_calmly(play)
    assert project.worker_pids() == []


def test_the_test_kit_tells_the_same_story(project):
    spec = EnvConfig(num_agents=AGENTS, max_ticks=TICKS).run_spec()
    assert hortus.testing.run(spec).digest == project.json(PLAY, "seed=0")["digest"]


def test_another_seed_tells_another_story(project, calm_digest):
    assert project.json(PLAY, "seed=8")["digest"] != calm_digest


@pytest.mark.parametrize("name", ["local.jack.1", "{a}:{b}", "../née *[x] 'y'"])
def test_any_name_will_do(project, calm_digest, name):
    project.run(PLAY, f"run={name}")
    assert project.json("replay --run", name)["digest"] == calm_digest
    assert [file.name for file in project.root.iterdir()] == [".hortus"]
    project.run("rm", name)
    assert list(project.root.glob(".hortus/logs/*")) == []


def test_resuming_a_finished_run_only_reports_it(played):
    assert played.json("resume demo") == played.summary("demo")


def test_a_removed_name_is_free_and_its_ids_do_not_come_back(project):
    project.run(PLAY, "run=demo")
    old = project.json("events demo")[0]["request_id"]
    assert project.json("rm demo") == {"run": "demo", "removed": True, "episodes": [], "kept": None}

    project.run(PLAY, "run=demo")
    project.run("trace", old, code=2)


def test_what_a_policy_prints_stays_out_of_the_json(project, policy):
    policy.file.write_text(
        policy.file.read_text().replace('note(".calls", observation)', 'print("thinking")')
    )
    play = project.run(PLAY, f"policy_uri={policy.uri}", "--json")
    (output,) = project.root.glob(".hortus/logs/*.out")

    assert play.json["status"] == "finished"
    assert str(output) in play.stderr
    assert "thinking" in output.read_text()


def test_a_policys_file_may_be_part_of_a_package_with_relative_imports(project):
    project.write("lab/__init__.py", "")
    project.write("lab/habits.py", "ACTION = 'wait'")
    project.write(
        "lab/idle.py",
        """
        import hortus
        from .habits import ACTION

        class Idle:
            async def decide(self, observation):
                return hortus.Decision(action=ACTION)
        """,
    )
    played = project.json("play navigation env.max_ticks=1 policy_uri=python://lab/idle.py:Idle")
    assert played["status"] == "finished"
