"""What a command loads, and what it must not take for its own."""

import os

import pytest

from tests.support.gardens import PLAY

COMMON_NAMES = ("workers", "bus", "contracts")


@pytest.mark.parametrize("line", ["--help", "play --help"])
def test_help_loads_no_heavy_library(project, line):
    shown = project.run(line, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {row.rpartition("|")[2].strip().partition(".")[0] for row in shown.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "pandas", "redis", "fakeredis", "litellm", "pydantic"}


def test_help_lists_the_commands(project):
    listed = {row.split()[0] for row in project.run("--help").stdout.split("Commands:\n")[1].splitlines()}
    assert listed >= {"play", "resume", "runs", "events", "replay", "trace", "status", "rm", "worker"}


def test_a_users_files_with_our_packages_names_do_not_get_in_the_way(project, garden, pool):
    for name in COMMON_NAMES:
        project.write(f"{name}.py", "raise SystemExit('This is the file of the user.')")
    garden.assert_ends_calmly(garden.start())

    pool.start()
    assert project.json(PLAY, pool.OPTION)["digest"] == garden.calm_digest


def test_a_script_beside_such_a_file_is_told_which_one_clashes(project):
    clash = project.write("workers.py", "")
    project.write("script.py", "import hortus\nhortus.RunSpec")
    assert f"{clash} hides" in project.python("script.py", code=1).stderr


def test_the_command_works_as_a_module_beside_such_a_file(project):
    project.write("workers.py", "raise SystemExit('This is the file of the user.')")
    assert project.python("-m", "hortus", "runs", "--json").json == []


def test_the_command_names_a_clash_on_the_path_without_a_traceback(project):
    clash = project.write("workers.py", "")
    path = os.pathsep.join(filter(None, [str(project.root), project.env.get("PYTHONPATH")]))
    refused = project.run("runs", env={"PYTHONPATH": path}, code=2)
    assert refused.stderr.startswith(f"Error: {clash} hides")
