"""A user's mistake exits 2 with its cause and the alternatives, and stores nothing."""

import os

import pytest

from tests.support.disks import mounted

TWO_BUILDERS = """
    from hortus.recipes import SimulationConfig, EnvConfig

    def small() -> SimulationConfig:
        return SimulationConfig(name="small", env=EnvConfig())

    def large() -> SimulationConfig:
        return SimulationConfig(name="large", env=EnvConfig())
"""


def assert_refused(project, line, *expected, **options):
    refused = project.run(line, "--json", code=2, **options)
    assert "Traceback" not in refused.stderr
    assert refused.json["error"]["class"] == "invalid_input"
    for text in expected:
        assert text in refused.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("paly navigation", ["paly", "Did you mean play"]),
        ("play", ["navigation"]),
        ("play navigaton", ["navigaton", "Did you mean navigation"]),
        ("play navigation env.num_agent=3", ["num_agent", "num_agents"]),
        ("play navigation builder=evn", ["evn", "Did you mean env"]),
        ("play navigation policy_uri=fak://", ["fak", "fake"]),
        ("play navigation policy_uri=python://missing.py:Policy", ["missing.py"]),
        ("play navigation seed=seven", ["seed", "seven"]),
        ("play navigation env.num_agents=0", ["num_agents"]),
        ("play navigation limits.concurrency=0", ["concurrency"]),
        ("play navigation config=x", ["config"]),
        ("play navigation run=", ["name"]),
        ("play navigation --workers 0", ["--workers"]),
        ("--data-dir elsewhere runs", ["--data-dir follows the command's name"]),
        ("fork demo --at-tick 1 run=a --run b", ["--run b and run=a disagree"]),
        ("import run.hortus seed=1", ["only run=NAME"]),
        ("play navigation --detach", ["hortus worker"]),
        ("sim navigation suite=eval --detach", ["driven by its command"]),
        ("train navigation --detach", ["driven by its command"]),
        ("solve --objective f --detach --pool lab", ["driven by its command"]),
        ("play navigation --pol x", ["--pool"]),
        ("play two.py", ["small", "large", "builder="]),
        ("play none.py", ["none", "builder"]),
        ("resume demo", ["no run named demo"]),
        ("rm demo", ["no run named demo"]),
        ("trace nothing", ["hortus events"]),
        ("resolve nothing --retry", ["hortus status"]),
    ],
)
def test_a_mistake_is_explained_and_stores_nothing(cli, line, expected):
    cli.write("two.py", TWO_BUILDERS)
    cli.write("none.py", "")
    assert_refused(cli, line, *expected)
    assert not (cli.root / ".hortus").exists()


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("paly navigation", "Did you mean play"),
        ("play navigation --pol x", "--pool"),
        ("play two.py", "builder="),
    ],
    ids=["a command", "an option", "a recipe"],
)
def test_a_real_process_explains_a_mistake_in_the_same_way(project, line, expected):
    project.write("two.py", TWO_BUILDERS)
    assert_refused(project, line, expected)
    assert not (project.root / ".hortus").exists()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("play navigation run=demo", "hortus resume demo"),
        ("resume dmeo", "Did you mean demo"),
        ("resume demo seed=1", "only limits"),
        ("resume demo limits.concurency=1", "concurrency"),
        ("events demo --after nothing", "no event"),
        ("replay --run demo --at 99999", "revisions 0 to"),
        ("send demo nobody hello", "a0"),
    ],
)
def test_a_mistake_about_a_run_leaves_it_as_it_was(played, cli, line, expected):
    before = cli.json("runs", cwd=played.root)
    assert_refused(cli, line, expected, cwd=played.root)
    assert cli.json("runs", cwd=played.root) == before


def test_a_real_process_leaves_a_run_as_it_was_too(played):
    before = played.json("runs")
    assert_refused(played, "play navigation run=demo", "hortus resume demo")
    assert played.json("runs") == before


def test_an_unknown_role_is_answered_with_the_roles(cli):
    assert "executor" in cli.run("worker gardener", code=2).stderr


def test_a_read_only_data_directory_is_refused(project):
    folder = project.root / ".hortus"
    if os.getuid() == 0:  # Permissions do not stop root.
        with mounted(folder, "ro"):
            assert_refused(project, "play navigation", str(folder), "--data-dir")
    else:
        folder.mkdir(mode=0o500)
        assert_refused(project, "play navigation", str(folder), "--data-dir")


def test_a_data_directory_that_is_a_file_is_refused(cli):
    cli.write("notes", "")
    assert_refused(cli, "play navigation --data-dir notes", "notes", "--data-dir")


def test_only_a_command_that_can_be_detached_offers_it(cli):
    commands = ("play", "sim", "train", "solve", "replay")
    assert [each for each in commands if "--detach" in cli.run(each, "--help").stdout] == ["play"]
