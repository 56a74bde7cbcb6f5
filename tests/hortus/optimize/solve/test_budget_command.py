"""A design problem on a budget, as an engineer meets it."""

import csv
import io
from pathlib import Path

import pytest

GEAR = """
import os
from pathlib import Path


def gearbox(width, teeth, steel):
    with Path({diary!r}).open("a") as file:
        print(width, teeth, steel, file=file)
    Path("run.log").write_text(f"{{width}} {{teeth}} {{steel}}")
    if width == 2.75:
        os.abort()
    price, strength = {{"S235": (1, 235), "S355": (1.1, 355)}}[steel]
    stress = 6e4 / (width**2 * teeth * strength)
    life = float("nan") if teeth == 28 else width * teeth**2
    return {{"mass": price * width * teeth, "stress": [stress / 2, stress], "life": life, "spare": None}}
"""
PROBLEM = """
objective = "gearbox.mass"
constraints = ["gearbox.stress <= 1"]
budget = 40

[variables]
steel = {choices = ["S235", "S355"]}
teeth = {min = 17, max = 28, integer = true}
width = {min = 2.6, max = 3.6}
"""
BEST = {"steel": "S355", "teeth": 17, "width": pytest.approx((6e4 / 17 / 355) ** 0.5, rel=1e-4)}


@pytest.fixture
def calls(project):
    diary = project.write("diary", "")
    project.write("gear.py", GEAR.format(diary=str(diary)))
    project.write("p.toml", PROBLEM)
    project.run("register gear.py --yes --no-probe")
    return lambda: diary.read_text().splitlines()


def test_a_solve_ends_at_its_budget_and_goes_on_with_more(project, calls):
    short = project.run("solve p.toml --budget 6 --run gear").stdout
    assert all(
        words in short for words in ("budget was spent", "teeth = ", "gearbox.stress[1] <= 1", "budget=12")
    )
    assert "counts those too" in project.run("resume gear budget=5", code=2).stderr

    resumed = project.run("resume gear budget=40 --jobs 2 --json")
    found = resumed.json
    assert "Warning" not in resumed.stderr
    assert (found["status"], found["variables"]) == ("finished", BEST)
    assert found["points"] == len(calls()) == len(set(calls())) <= 40
    assert [each["margin"] for each in found["constraints"]] == pytest.approx([0.5, 0], abs=1e-4)
    assert found["outputs"] == {"gearbox.life": pytest.approx(found["x"][2] * 17**2), "gearbox.spare": None}


def test_a_sample_keeps_its_files_and_serves_other_problems_as_data(project, calls):
    grid = "--grid width=2.75,3,3.5 --grid teeth=17,28 --keep-files *.log"
    sampled = project.json(f"sample p.toml {grid} --run grid")
    assert (sampled["points"], sampled["failed"], sampled["variables"]["width"]) == (6, 2, 3.5)
    table = project.run("table grid points").stdout
    for row in csv.DictReader(io.StringIO(table)):  # Even a call that crashed has left its file.
        assert Path(row["files"], "run.log").read_text() == f"{row['width']} {row['teeth']} {row['steel']}"

    project.write("narrow.toml", PROBLEM.replace("max = 28", "max = 27").replace("min = 2.6", "min = 2.8"))
    project.write("old.csv", table)
    for source in ("grid", "old.csv"):
        solved = project.run(f"solve narrow.toml --from {source} --budget 12 --json")
        assert (solved.json["reused"], solved.json["variables"]) == (2, BEST)
        assert "leave out" in solved.stderr

    both = project.json(
        "solve p.toml --from grid --objectives gearbox.mass --objectives 'max gearbox.life' --run both"
    )
    rows = project.json("table both front")
    assert [row["gearbox.life"] for row in rows] == [
        each["objectives"]["gearbox.life"] for each in both["front"]
    ]
    assert len(rows) > 3
    assert all(row["teeth"] < 28 and row["gearbox.stress[1]"] <= 1 + 1e-6 for row in rows)


def test_a_killed_solve_ends_as_an_unbroken_one(project, model):
    line = (
        "solve --objective banana --constraint x0_eval>=1.5 --bound=-5,5 --bound=-5,5 --budget 25 --batch 3"
    )
    unbroken, path = project.json(line), model.calls()
    model.forget()
    model.hold(after=12)
    project.start(f"{line} --run rough")
    model.wait_at_the_gate()
    project.kill_everything()
    model.release()
    assert project.json("resume rough --jobs 3")["x"] == unbroken["x"]
    assert set(model.calls()) == set(path)


def test_python_takes_the_new_keys_and_a_probe_may_be_given_its_point(project):
    project.write("root.py", "import math\n\ndef root(x):\n    return [math.sqrt(v - 100) for v in x]\n")
    assert project.json("register root.py --yes --at 1e4,200,300")["warnings"] == []
    script = """
        import hortus

        found = hortus.solve(
            objectives=[lambda a: a, ("max", lambda a, n: a + n)],
            variables={"a": {"min": 0, "max": 1}, "n": {"min": 1, "max": 3, "integer": True}},
            budget=15,
        )
        print(found.points, len(found.front) > 2, found.front[-1]["variables"])
    """
    assert project.python(project.write("script.py", script)).stdout == "15 True {'a': 1.0, 'n': 3}\n"


def test_quick_functions_travel_together_and_each_keeps_its_own_timeout(project):
    functions = """
        import time

        def cost(x):
            return x[0]

        def stuck(x):
            time.sleep(60 if x[0] == 3 else 0)
            return x[0]

        def spare(x):
            return x[0]
    """
    project.write("quick.py", functions)
    project.run("register quick.py --yes --no-probe")
    flags = "--objective cost --constraint stuck<=9 --constraint spare<=9 --bound=0,9 --timeout 2"
    project.run(f"sample {flags} --grid x[0]=1,2,3,4 --run quick")
    rows = project.json("table quick points")
    assert len({row["request_id"] for row in rows}) == 12
    assert [(row["evaluator"], row["x[0]"]) for row in rows if row["failure"]] == [("stuck_eval", 3)]
