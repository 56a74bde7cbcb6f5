import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from contracts.errors import InvalidInput
from hortus.cli.verbs import verb_command, verb_names

RUN_PY = Path(__file__).parents[3] / "tools" / "run.py"

COUNT = '''
from __future__ import annotations

from hortus.recipes import SimulationConfig, Tool

class Count(Tool[SimulationConfig]):
    """Count the agents."""

    run: str

    def invoke(self, args):
        print(self.run, self.config.env.num_agents, self.system.workers, sorted(args))
        return 4
'''


def python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True).stdout


def test_a_users_verb_gets_its_config_and_sets_the_exit_code(project):
    project.write("tools/count.py", COUNT)
    result = project.run("count navigation --run x env.num_agents=6 --workers 2")
    assert (result.exit_code, result.stdout) == (4, "x 6 2 ['env.num_agents', 'run']\n")
    assert "Count the agents." in project.run("count --help").stdout
    assert "Add run=VALUE" in project.refusal("count navigation env.num_agents=6")


def test_scripts_beside_the_verbs_are_left_alone(project):
    for name in ("count", "run", "_shared"):
        project.write(f"tools/{name}.py", COUNT)
    project.write("tools/deploy.py", "print('deploying')")
    project.write("tools/search.py", "from hortus import ToolContext")
    assert verb_names() == ["count", "play", "sim", "train"]
    assert verb_command("run") is None and verb_command("deploy") is None


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("class Idle(Tool[EnvConfig]): ...", "one subclass of Tool with an invoke method"),
        ("class Vague(Tool):\n    def invoke(self, args): ...", "does not say which config"),
        ("class Odd(Tool[EnvConfig]):\n    x: 'Gone'\n    def invoke(self, args): ...", "Gone"),
        ("class Broken(:", "odd.py, line 2"),
    ],
)
def test_a_faulty_verb_file_is_explained(project, source, expected):
    project.write("tools/odd.py", f"from hortus.recipes import EnvConfig, Tool\n{source}")
    assert expected in project.refusal("odd navigation")


@pytest.mark.parametrize(
    ("result", "expected"),
    [("1 / 0", "count.py, line 12: ZeroDivisionError"), ("True", "returned True"), ("256", "from 0 to 255")],
)
def test_a_verb_that_fails_or_gives_no_exit_code_is_explained(project, result, expected):
    project.write("tools/count.py", COUNT.replace("return 4", f"return {result}"))
    with pytest.raises(InvalidInput, match=expected):
        project.run("count navigation run=x")


def test_a_verb_may_exit_by_itself(project):
    project.write("tools/count.py", COUNT.replace("return 4", "raise SystemExit(5)"))
    assert project.run("count navigation run=x").exit_code == 5


def test_building_the_commands_imports_nothing_heavy(project):
    project.write("tools/count.py", COUNT)
    script = "import sys, hortus.cli.verbs as v; [*map(v.verb_command, v.verb_names())]; print(*sys.modules)"
    assert not {"pydantic", "redis", "numpy", "rich"} & set(python("-c", script).split())


def test_run_py_is_the_same_program(project):
    assert json.loads(python(RUN_PY, "play", "navigation", "seed=3", "--dry-run", "--json"))["seed"] == 3


def test_run_py_sets_up_a_checkout_where_hortus_is_not_installed(project):
    project.write("scripts/setup-and-run", '#!/bin/sh\nprintf "%s|" "$@"')
    (project.root / "scripts/setup-and-run").chmod(0o755)
    (project.root / "tools").mkdir()
    shutil.copy(RUN_PY, "tools")
    assert python("-ES", "tools/run.py", "play", "two words") == "hortus|play|two words|"
