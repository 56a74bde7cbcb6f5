"""What a solve says of its functions and its earlier evaluations, and what it pays for."""

import pytest

PLATE = """
from pathlib import Path


def plate(a, b):
    with Path({diary!r}).open("a") as file:
        print(a, b, file=file)
    return dict(mass=a + b, leak=1e-7 / a)


def cost(p, q, r):
    return p * r


def fragile(a):
    return dict(cost=1 / (a - 2))
"""
VARIABLES = "--variable a={min=1,max=3} --variable b={min=1,max=3}"


@pytest.fixture
def calls(project):
    diary = project.write("diary", "")
    project.write("plate.py", PLATE.format(diary=str(diary)))
    project.run("register plate.py --yes --no-probe")
    return lambda: diary.read_text().splitlines()


def test_variables_that_are_passed_in_order_are_shown(project, calls):
    sampled = project.run(f"sample --objective cost {VARIABLES} --variable n={{min=1,max=3}} --lhs 1")
    assert "cost(p=a, q=b, r=n)" in sampled.stderr


def test_a_result_from_a_file_says_so_and_gives_way_to_a_real_evaluation(project, calls):
    project.write("old.csv", "a;b;mass\n1;1;1,9\n")
    problem = f"--objective plate.mass {VARIABLES}"
    for source, name in (("old.csv", "first"), ("first", "second")):
        found = project.json(f"solve {problem} --budget 2 --from {source} --run {name}")
        assert (found["objective"], "old.csv, line 2" in found["message"]) == (1.9, True)
    project.run(f"sample {problem} --points old.csv --run check")
    found = project.json(f"solve {problem} --budget 2 --from first --from check")
    assert (found["objective"], "old.csv" in found["message"]) == (2, False)


def test_a_paused_solve_judges_small_limits_as_a_finished_one_does(project, calls):
    line = f"solve --objective plate.mass --constraint plate.leak<=1e-8 {VARIABLES} --budget 30 --max-evals 2"
    found = project.run(f"{line} --json", code=3).json
    assert (found["feasible"], found["constraints"][0]["kept"]) == (False, False)


def test_an_unchanged_problem_with_no_start_follows_the_earlier_path(project, model):
    line = "solve --objective banana --bound=-5,5 --bound=-5,5 --method SLSQP"
    project.run(f"{line} --run half --max-evals 30", code=3)
    whole = project.json(f"{line} --from half --run whole")
    again = project.json(f"{line} --from whole")
    assert (whole["reused"], again["points"], again["x"]) == (30, 0, whole["x"])


def test_a_refused_solve_leaves_its_name_free_even_if_its_start_failed(project, calls):
    refused = project.run("solve --objective fragile.cots --variable a={min=1,max=3} --budget 9", code=2)
    assert "is no output" in refused.stderr
    assert project.json("runs") == []


def test_a_function_is_not_called_again_for_variables_that_it_does_not_take(project, calls):
    problem = f"--objective plate.mass --constraint cost<=99 {VARIABLES} --variable n={{min=1,max=4}}"
    project.run(f"sample {problem} --grid n=1,2,3,4 --grid a=1,2 --max-evals 5 --run grid", code=3)
    found = project.json("resume grid max_evals=none")
    assert (found["points"], found["reused"], found["objective"], len(calls())) == (8, 0, 3, 2)
    assert len(project.json("table grid points")) == 16


def test_a_script_returns_the_result_after_its_budget_was_raised(project, calls):
    keys = "objective='plate.mass', bounds=[(1, 3)] * 2, name='mine', if_exists='resume'"
    script = f"import hortus; print([hortus.solve({keys}, budget=n).points for n in (2, 4, 2)])"
    assert project.python("-c", script).stdout == "[2, 4, 4]\n"


def test_a_message_names_an_output_as_the_user_did(project, calls):
    line = f"solve --objective plate.mass --constraint plate.mass<=1 {VARIABLES} --budget 2"
    assert "misses plate.mass <= 1" in project.run(line, code=1).stdout
