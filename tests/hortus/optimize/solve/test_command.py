"""`hortus solve`, as a user meets it."""

import signal

import pytest

BANANA = "solve --objective banana --constraint x0_eval>=1.5 --x0=0,0 --method slsqp"
CHAIN = "solve --objective chain --constraint 'get_x0 >= 0.5' --x0=3,3,3,1,1"


def test_a_problem_file_is_solved_and_each_point_can_be_traced(project, model):
    project.write(
        "problem.toml",
        """
        objective = "banana_eval"
        constraints = ["x0_eval >= 1.5"]
        bounds = [[-5, 5], [-5, inf]]
        """,
    )
    found = project.json("solve problem.toml run=one")
    assert (found["run"], found["status"], found["success"]) == ("one", "finished", True)
    assert found["x"] == pytest.approx([1.5, 2.25], abs=1e-5)
    assert found["objective"] == pytest.approx(0.25)
    assert found["max_violation"] <= 1e-6
    assert found["points"] == len(model.calls()) == len(set(model.calls()))

    rows = project.json("table one points")
    assert len(rows) == 2 * found["points"] == 2 * rows[-1]["point"]
    assert (rows[0]["x"], rows[0]["value"], rows[0]["status"]) == ("[0.0,0.0]", 1, "ok")
    assert project.json("trace", rows[0]["request_id"])["tool_result"]["value"] == {"value": 1}
    assert "local optimum" in project.run("resume one").stdout


def test_outputs_are_named_by_key_and_by_index(project, model):
    found = project.json(
        "solve --objective analyse.mass --constraint analyse.stress<=2 --constraint margins[0]>=0",
        "--constraint=analyse.gaps[1]>=0",
    )
    assert found["x"] == pytest.approx([1.5, 0.75], abs=1e-5)


def test_a_solve_that_is_killed_three_times_ends_as_an_unbroken_one(project, model):
    unbroken, path = project.json(CHAIN), model.calls()
    model.forget()
    lives = [(f"{CHAIN} --run rough", 1), ("resume rough", 3), ("resume rough", 2)]
    for life, (line, jobs) in enumerate(lives, 1):
        model.hold(after=life * len(path) // 4)
        command = project.start(line, f"--jobs={jobs}")
        model.wait_at_the_gate()
        project.kill_everything()
        assert "Warning" not in command.stderr
    model.release()
    resumed = project.run("resume rough --jobs 4 --json")

    assert "Warning" not in resumed.stderr
    assert [resumed.json[key] for key in ("x", "points")] == [unbroken[key] for key in ("x", "points")]
    assert set(model.calls()) == set(path)
    assert len(model.calls()) - len(path) <= sum(jobs for _, jobs in lives)


def test_a_cap_pauses_with_the_best_point_so_far_and_can_be_raised(project, model):
    capped = project.run(f"{BANANA} --constraint x0_eval>=1e-8 --run capped --max-evals 11 --json", code=3)
    assert "x0_eval >= 1e-08 counts as kept" in capped.stderr
    assert (capped.json["status"], capped.json["success"], capped.json["points"]) == ("paused", False, 11)
    assert capped.json["x"][0] >= 1.5 - 1e-6
    assert "resume capped max_evals=22" in capped.stderr
    assert "--from" in project.run("resume capped method=COBYQA", code=2).stderr

    found = project.json("resume capped max_evals=1_000")
    assert found["success"]
    assert found["points"] == len(model.calls())


def test_a_solve_moves_in_an_archive_and_goes_on_without_its_file_or_its_foundry(project, model):
    project.run(f"{BANANA} --run moved --max-evals 11", code=3)
    project.run("export moved moved.hortus")
    model.file.unlink()
    project.run("import moved.hortus --data-dir elsewhere")
    resume = "resume moved max_evals=none --data-dir elsewhere"
    assert "--accept-code" in project.run(resume, code=2).stderr
    assert len(model.calls()) == 11

    found = project.json(resume, "--accept-code")
    assert found["x"] == pytest.approx([1.5, 2.25], abs=1e-4)
    assert found["points"] == len(model.calls())


def test_ctrl_c_shows_the_best_point_so_far(project, model):
    model.hold(after=10)
    command = project.start(f"{BANANA} --run stopped")
    model.wait_at_the_gate()
    command.signal(signal.SIGINT)
    command.wait_to_say("Waiting for the calls in flight")
    model.release()
    command.wait(130)
    assert "best point so far" in command.stdout
    assert "hortus resume stopped" in command.stderr


def test_failed_points_stay_failed_until_a_person_retries_them(project, model):
    obstacle = project.write("no-licence", "")
    failed = project.run("solve --objective licensed --x0=0,0 --run stuck", code=1).stdout
    assert all(words in failed for words in ("model.py", "no licence", "[0.0, 0.0]", "--retry-failed"))
    obstacle.unlink()
    assert project.json("resume stuck --jobs 2", code=1)["x"] is None

    found = project.json("resume stuck --retry-failed")
    assert (found["x"], found["failed"]) == (pytest.approx([1, 2], abs=1e-4), 0)
    rows = project.json("table stuck points")
    assert [(row["status"], row["generation"]) for row in rows[:2]] == [("failed", 0), ("ok", 1)]


def test_from_reuses_points_of_the_same_code_only(project, model):
    first = project.json(f"{BANANA} --run first")
    model.forget()
    second = project.json(f"{BANANA} --run second --from first")
    assert (second["x"], second["points"], second["reused"]) == (first["x"], 0, first["points"])
    project.run("rm first")
    assert project.json("resume second --jobs 2")["x"] == first["x"]
    assert not model.calls()

    model.file.write_text(model.file.read_text().replace("100 *", "50 *"))
    assert "has changed" in project.run(f"{BANANA} --from second").stderr
    project.run("register model.py --yes")
    changed = project.run(f"{BANANA} --from second --json")
    assert changed.json["reused"] == 0
    assert "evaluated anew" in changed.stderr


def test_contradictory_constraints_exit_1_with_valid_json(project, model):
    found = project.json(f"{BANANA} --constraint x0_eval<=1", code=1)
    assert (found["success"], found["feasible"]) == (False, False)
    assert "contradict" in found["message"]


def test_mistakes_exit_2_and_leave_no_run(project, model, cli):
    for line, words in {
        "solve --objective bananna": "Did you mean banana?",
        f"{BANANA} --bound=-5,5": "x0 has length 2, and bounds has length 1",
        f"{BANANA} --jobs 0": "jobs is a whole number",
        f"{BANANA} --from nobody": "no run named nobody",
    }.items():
        assert words in cli.json(line, code=2, cwd=project.root)["error"]["message"]
    assert "Did you mean banana?" in project.run("solve --objective bananna", code=2).stderr
    assert project.json("runs") == []
