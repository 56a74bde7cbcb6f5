"""`hortus.solve`."""

import pytest

SCRIPT = """
import os

import numpy as np

import hortus


def cost(x):
    with open({diary!r}, "a") as file:
        print(x.tolist(), file=file)
    return (x[0] - 3) ** 2 + x[1] ** 2


def reach(x):
    return x[0] + x[1]


found = hortus.solve(
    cost,
    constraints=[(reach, "<=", 1)],
    x0=np.zeros(2),
    max_evals=int(os.environ["CAP"]) or None,
    name="mine",
    if_exists="resume",
)
print(found.status, found.success, found.points, found.run.name, np.round(found.x, 4).tolist())
"""


def test_a_script_with_no_guard_solves_its_own_functions_once_and_can_go_on(project):
    diary = project.root / "diary"
    project.write("script.py", SCRIPT.format(diary=str(diary)))
    assert project.python("script.py", env={"CAP": "4"}).stdout.startswith("paused False 4 mine")
    printed = project.python("script.py", env={"CAP": "0"}).stdout
    assert printed == f"finished True {len(diary.read_text().splitlines())} mine [2.0, -1.0]\n"
    assert len(project.json("runs")) == 1


def test_a_file_and_names_serve_too_and_another_problem_is_not_resumed(project, model):
    project.write("problem.json", '{"objective": "banana", "constraints": ["get_x0 >= 1.5"]}')
    line = "import hortus; print(hortus.solve('problem.json', name='n', if_exists='resume', x0={}).objective)"
    assert float(project.python("-c", line.format([0, 0])).stdout) == pytest.approx(0.25)
    assert "differs in its start" in project.python("-c", line.format([1, 1]), code=1).stderr


def test_a_function_that_workers_cannot_load_is_refused_with_a_remedy(project):
    refused = project.python("-c", "import hortus; hortus.solve(eval('lambda x: x[0]'), x0=[1])", code=1)
    assert "Define it in a .py file" in refused.stderr


def test_an_output_that_turns_out_to_be_missing_is_refused_and_leaves_the_name_free(project):
    project.write("model.py", "def analyse(x):\n    return {'mass': x[0], 'stress': x[1]}\n")
    project.run("register model.py --yes --no-probe")
    refused = project.run("solve --objective analyse.mas --x0=1,1 --run typo", code=2)
    assert "Did you mean analyse_eval.mass?" in refused.stderr
    assert project.json("runs") == []
