"""The shell from end to end, with a scripted model."""

import textwrap

import pytest

from contracts.errors import Rejected
from hortus.shell.tools import permitted_file

EVALUATORS = """
def rosenbrock_2d(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2

def sphere_2d(x):
    return x[0] ** 2 + x[1] ** 2

def get_x0(x):
    return x[0]
"""
MODEL = "--model python://model.py:Scripted"
DONE = ("send_message", {"to": "outside", "text": "That is done."})
REGISTER = ("register_evaluators", {"file_path": "evaluators.py", "functions": []})


@pytest.fixture
def shell(project):
    project.write("evaluators.py", EVALUATORS)

    def converse(lines, options="", script=()):
        project.write(
            "model.py",
            f"""
            import hortus
            SCRIPT = {list(script)!r}

            class Scripted:
                async def decide(self, observation):
                    action, arguments = SCRIPT[min(observation.turn, len(SCRIPT) - 1)]
                    return hortus.Decision(action=action, arguments=arguments)
            """,
        )
        with project.write("typed.txt", textwrap.dedent(lines).lstrip()).open() as typed:
            ended = project.run(f"shell {options}", stdin=typed)
        assert "Traceback" not in ended.stderr
        return ended

    return converse


def registered(project):
    return sorted(each["evaluator_id"] for each in project.json("evaluators"))


def objectives(output):
    return [float(line.split()[1]) for line in output.splitlines() if line.startswith("  objective")]


def test_the_assistant_registers_makes_a_problem_and_solves_it(project, shell):
    problem = {"objective": "rosenbrock_eval", "constraints": ["x0_eval >= 1.5"]}
    script = [
        *(("read_file", {"path": "evaluators.py"}), REGISTER, DONE),
        *(("create_nlp", problem), DONE),
        *(
            ("solve", {"method": "SLSQP", "objective": "rosenbrock_2d"}),
            ("send_message", {"to": "outside", "text": "It is 2.5625, or 42."}),
        ),
        *(("solve", problem), DONE),
        ("send_message", {"to": "outside", "text": "With x0 >= 1.5 it came to 2.5625."}),
    ]
    ended = shell(
        """
        /register_eval evaluators.py
        all
        yes
        skip
        yes
        Create NLP with rosenbrock_eval as objective and x0_eval >= 1.5
        Solve with SLSQP
        Optimize rosenbrock_eval with constraint x0_eval >= 1.5
        What was it again?
        """,
        MODEL,
        script,
    )

    assert registered(project) == ["rosenbrock_eval", "x0_eval"]
    assert "minimise rosenbrock_eval, subject to x0_eval >= 1.5" in ended.stdout
    assert objectives(ended.stdout) == pytest.approx([0.25, 0.25], abs=1e-4)
    assert "2.5625" not in ended.stdout
    assert "or 42" not in ended.stdout
    assert "With x0 >= 1.5 it came to [a number that no tool gave]." in ended.stdout
    assert {run["status"] for run in project.json("runs")} == {"finished"}


def test_a_problem_that_the_assistant_solved_becomes_the_current_one(project, shell):
    project.run("register evaluators.py --yes")
    problem = {"objective": "sphere_eval", "constraints": ["x0_eval >= 2"], "method": "SLSQP"}
    script = [("solve", problem), DONE, ("solve", {"method": "SLSQP"}), DONE]
    ended = shell("Optimize it\nAgain\n/solve SLSQP\n", MODEL, script)

    assert objectives(ended.stdout) == pytest.approx([4, 4, 4], abs=1e-4)


def test_nothing_is_registered_that_the_user_did_not_confirm(project, shell):
    project.write(
        "other.py", f"open({str(project.root / 'ran')!r}, 'w').close()\ndef cost(x):\n    return x[0]"
    )
    other = ("register_evaluators", {"file_path": "other.py", "functions": []})
    ended = shell("/register_eval evaluators.py\ncancel\nno\n", MODEL, [REGISTER, other, DONE])

    assert ended.stdout.count("Nothing was registered.") == 2
    assert registered(project) == []
    assert not (project.root / "ran").exists()
    assert not (project.root / ".paola_data").exists()


def test_a_model_that_never_finishes_is_stopped(shell):
    ended = shell("hello\n/help\n", MODEL, [("read_file", {"path": "/etc/passwd"})])

    assert "Only Python files under the working directory" in ended.stdout
    assert "root:" not in ended.stdout
    assert "without finishing" in ended.stdout
    assert "/register_eval FILE" in ended.stdout


def test_slash_commands_do_it_all_with_no_model(project, shell):
    ended = shell(
        """
        Solve it, please
        /solve
        /regster x
        /register_eval evaluators.py
        1,3
        yes
        yes
        /nlp rosenbrok_eval
        /nlp rosenbrock_eval x0_eval >= 1.5
        /solve SLSQP
        /exit
        /runs
        """
    )

    assert "/model ollama://qwen3" in ended.stdout
    assert "There is no problem yet" in ended.stderr
    assert "Did you mean /register?" in ended.stderr
    assert "Did you mean rosenbrock_eval?" in ended.stderr
    assert objectives(ended.stdout) == pytest.approx([0.25], abs=1e-4)
    assert "digest" not in ended.stdout


def test_a_problem_file_takes_nothing_from_the_current_problem_and_a_line_may_be_long(project, shell):
    project.write("sphere.toml", 'objective = "sphere_eval"\nconstraints = ["x0_eval >= 2"]')
    ended = shell(
        f"""
        /register evaluators.py --yes
        /nlp rosenbrock_eval x0_eval >= 1.5
        /solve --method SLSQP sphere.toml
        /evaluate x0_eval --x=7.25{",0" * 200}
        """
    )

    assert objectives(ended.stdout) == pytest.approx([4], abs=1e-4)
    assert ended.stdout.endswith("7.25\n")


@pytest.mark.parametrize(
    ("path", "said", "is_permitted"),
    [
        ("sub/code.py", "", True),
        ("notes.txt", "", False),
        ("notes.txt", "Look at notes.txt, please", True),
        ("notes.txt", 'Register the evaluators in "notes.txt"', True),
        ("notes.txt", "Look at old/notes.txt and notes.txt.bak", False),
        ("../outside.py", "", False),
        ("../outside.py", "Use ../outside.py.", True),
        ("link.py", "", False),
        ("missing.py", "", False),
        ("\0", "", False),
    ],
)
def test_only_python_files_here_and_named_files_are_read(tmp_path, monkeypatch, path, said, is_permitted):
    here = tmp_path / "here"
    (here / "sub").mkdir(parents=True)
    for file in (here / "sub/code.py", here / "notes.txt", tmp_path / "outside.py"):
        file.touch()
    (here / "link.py").symlink_to(tmp_path / "outside.py")
    monkeypatch.chdir(here)

    if is_permitted:
        assert permitted_file(path, [said]) == (here / path).resolve()
    else:
        with pytest.raises(Rejected):
            permitted_file(path, [said])


def test_slash_commands_state_a_budget_and_variables(project, shell):
    ended = shell(
        """
        /register evaluators.py --yes
        /solve SLSQP --objective sphere_eval --x0=1,1
        /nlp sphere_eval --budget 12 --variable 'a = {min = 1, max = 5, integer = true}' --variable 'b = {max = -2}'
        /sample --grid a=2,3 --run first
        /solve --from first
        """
    )

    assert objectives(ended.stdout) == pytest.approx([0, 8, 5], abs=1e-4)
    assert "a = 1, b = -2" in ended.stdout


def test_the_assistant_states_them_too_and_reads_no_file_that_the_user_did_not_name(project, shell):
    variables = [{"name": "a", "min": 1, "max": 5, "integer": True}, {"name": "b", "choices": [2, 3]}]
    problem = {
        "objective": "sphere_eval",
        "more_objectives": ["max x0_eval"],
        "variables": variables,
        "budget": 20,
    }
    script = [
        ("create_nlp", problem),
        ("sample", {"lhs": 2}),
        ("solve", {"earlier": ["a.csv"]}),
        ("solve", {}),
        DONE,
    ]
    ended = shell("/register evaluators.py --yes\nFind the trade-offs\n", MODEL, script)

    assert "minimise sphere_eval and maximise x0_eval" in ended.stdout
    assert "The sample has 2 points" in ended.stdout
    assert "no file that the user named" in ended.stdout
    assert "a front of 5 feasible points" in ended.stdout
