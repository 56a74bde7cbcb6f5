import json
import shutil
import signal

from contracts.evaluators import MAX_SOURCE_BYTES
from tests.support.processes import is_alive, kill
from tests.support.waiting import wait_until

TANK = """
    def volume(x):
        print("meshing")
        radius, height = x
        return 3 * radius**2 * height

    def checks(x):
        return {"slender": x[1] / float(x[0]) if x[0] else None, "wide": x[0]}
"""


def answering(project, answers, line, **options):
    with project.write("answers", answers).open() as stdin:
        return project.run(line, stdin=stdin, **options)


def test_register_list_and_evaluate(project):
    project.write("tank.py", TANK)
    registered = answering(project, "all\nedit\n\n\nroom\nyes\n", "register tank.py --json").json[
        "registered"
    ]
    assert [(each["evaluator_id"], each["dimension"]) for each in registered] == [
        ("room", 2),
        ("checks_eval", 2),
    ]

    shutil.rmtree(project.root / ".paola_data")
    assert project.json("evaluators") == registered
    listed = json.loads((project.root / ".paola_data/foundry/evaluators.json").read_bytes())["evaluators"]
    assert [(project.root / each["source"]["file_path"]).exists() for each in listed] == [True, True]

    project.write("tank.py", "broken(")
    evaluated = project.run("evaluate volume --x=-2,0.5 --json")
    assert evaluated.json["value"] == 6
    assert "tank.py has changed" in evaluated.stderr
    assert project.run("evaluate checks.slender", "--x", "[2, 5]").stdout == "2.5\n"
    assert project.json("evaluate checks --x=0,1", code=1)["error"]["code"] == "evaluator_returned_none"
    assert project.json("evaluate room --x=1,2,3", code=2)["error"]["code"] == "wrong_dimension"
    assert project.json("evaluate room --x=1,nan", code=2)["error"]["code"] == "invalid_point"
    assert project.json("runs") == []


def test_cancelling_or_no_answer_leaves_nothing(project):
    project.write("tank.py", TANK)
    assert "Nothing was registered" in answering(project, "all\nyes\ncancel\n", "register tank.py").stdout
    assert "--yes" in project.run("register tank.py", code=2).stderr
    assert project.json("evaluators") == []
    assert {each.name for each in project.root.iterdir()} == {".hortus", "answers", "tank.py"}


def test_plain_mistakes_are_refused_before_anything_starts(cli):
    cli.write("huge.py", "#" * (MAX_SOURCE_BYTES + 1))
    for line, code in [
        ("register huge.py", "source_too_large"),
        ("register absent.py", "unreadable_file"),
        ("register .", "unreadable_file"),
        ("evaluate volume --x=1", "unknown_evaluator"),
        ("evaluate volume '--x=1,5 2,5'", "invalid_point"),
    ]:
        assert cli.json(line, code=2)["error"]["code"] == code
    assert not (cli.root / ".hortus").exists()


def test_two_commands_register_at_once_through_a_standing_registrar(project, pool):
    pool.start(["registrar"])
    for name in ("a", "b"):
        project.write(f"{name}/tank.py", TANK)
    for command in [project.start("register --yes", f"{name}/tank.py", pool.OPTION) for name in "ab"]:
        command.wait(0)
    listed = json.loads((project.root / ".paola_data/foundry/evaluators.json").read_bytes())["evaluators"]
    assert len({each["evaluator_id"] for each in listed}) == 4


def test_a_child_that_holds_the_interpreter_ends_with_its_executor_and_with_ctrl_c(project):
    project.write(
        "stuck.py",
        """
        import os, re
        def stuck(x):
            open(f"{__file__}.{os.getpid()}", "w").close()
            re.match("(a+)+b", "a" * 99)
        """,
    )

    def children():
        return {int(each.suffix[1:]) for each in project.root.glob("stuck.py.*")}

    project.run("register stuck.py --yes --no-probe")
    command = project.start("evaluate stuck --x=1")
    (first,) = wait_until(children, "the function is called")
    kill(*project.worker_pids("executor"))
    wait_until(lambda: not is_alive(first), "the child has ended")
    (second,) = wait_until(lambda: children() - {first}, "another executor calls it again")
    command.signal(signal.SIGINT)
    command.wait(130)
    wait_until(lambda: not is_alive(second), "the second child has ended")
