"""Promise 8: workers run the code and the values that a script had when it called."""

import json
import sys
from textwrap import dedent

import pytest

from tests.hortus.spec.programs import HELPER, PROGRAMS, guarded, plain, printed


def stored_values(project, **options):
    """All of the run `r`'s bundle, as text."""
    return project.python(
        "-c", "import hortus; print(hortus.open('r')._handle.spec().bundle)", **options
    ).stdout


@pytest.mark.parametrize("form", ["no guard", "under the guard", "python -c"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_workers_see_what_the_caller_saw(project, name, form):
    body, wanted = PROGRAMS[name]
    project.write("helper.py", HELPER)
    project.write("study.py", guarded(body) if form == "under the guard" else plain(body))
    done = project.python("-c", plain(body)) if form == "python -c" else project.python("study.py")
    assert (printed(done), done.stderr) == (wanted, "")


@pytest.mark.smoke
@pytest.mark.parametrize("wrap", [plain, guarded])
def test_settings_from_the_command_line_reach_the_workers(project, wrap):
    body = """
    import argparse, pathlib
    parser = argparse.ArgumentParser()
    parser.add_argument("--rate", type=int, required=True)
    parser.add_argument("--out", type=pathlib.Path)
    args = parser.parse_args()
    DOUBLE = 2 * args.rate
    def value(): return args.rate, DOUBLE, args.out.name
    check(name="r")
    """
    project.write("study.py", wrap(body))
    assert printed(project.python("study.py", "--rate=7", "--out=a/b")) == "(7, 14, 'b')"
    assert project.json("replay --run r")["state"] == "(7, 14, 'b')"


def test_set_up_statements_that_read_the_command_line_see_the_callers(project):
    project.write("config.py", "import sys\nLEVEL = 1\nif '--high' in sys.argv:\n    LEVEL = 2")
    body = """
    import argparse, csv, decimal, sqlite3, sys
    import config
    parser = argparse.ArgumentParser()
    parser.add_argument("digits", type=int)
    parser.add_argument("--db")
    parser.add_argument("--api-key")
    args, _ = parser.parse_known_args()
    db = sqlite3.connect(args.db, check_same_thread=False)
    decimal.DefaultContext.prec = decimal.getcontext().prec = int(sys.argv[1])
    file = open("calls.csv", "w")
    writer = csv.writer(file)
    def value():
        name = db.execute("pragma database_list").fetchone()[2][-7:]
        return name, str(decimal.Decimal(1) / 3), config.LEVEL, writer.writerow(["a"])
    check(name="r")
    """
    project.write("study.py", plain(body))
    done = project.python("study.py", "2", "--db", "mine.db", "--high", "--api-key", "made-up-key")
    assert (printed(done), done.stderr) == ("('mine.db', '0.33', 2, 3)", "")
    assert "made-up" not in stored_values(project)


def test_a_text_that_was_read_from_beside_the_script_is_carried(project):
    project.write("prompt.txt", "Hello NAME")
    body = """
    import pathlib
    PROMPT = (pathlib.Path(__file__).parent / "prompt.txt").read_text()
    def value(): return PROMPT
    def main():
        global PROMPT
        PROMPT = PROMPT.replace("NAME", "you")
        check(name="r")
    main()
    """
    project.write("study.py", plain(body))
    assert printed(project.python("study.py")) == "'Hello you'"
    (project.root / "prompt.txt").unlink()
    assert project.json("fork r --at-tick 1 max_ticks=2")["status"] == "finished"


def test_what_follows_a_scripts_first_run_is_no_part_of_its_set_up(project):
    body = """
    import threading
    def value(): return 0
    check()
    class Stock:
        def __init__(self): self.lock, self.items = threading.Lock(), []
    stock = Stock()
    stock.items.append("tea")
    def value(): return stock.items
    check()
    """
    project.write("study.py", plain(body))
    assert "InvalidInput: Workers cannot be given stock" in project.python("study.py", code=1).stderr


def test_annotations_may_name_what_only_a_type_checker_imports(project):
    deferred = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
    source = f"""
    {deferred}
    from dataclasses import dataclass
    from typing import TYPE_CHECKING
    import hortus
    if TYPE_CHECKING:
        from hortus import Observation, RunSpec, SyncTurn
        from numbers import Real

    @dataclass
    class Settings:
        word: Real

    settings = Settings(3)

    def crier(observation: Observation, turn: SyncTurn):
        return hortus.Decision(action="send_message", arguments=dict(to="all", text=str(settings.word)))

    def town(size: Real) -> RunSpec:
        return hortus.RunSpec(agents=[hortus.Agent("a", crier), hortus.Agent("b")], max_ticks=size)

    def bowl(x: Real) -> Real:
        return (x - 1) ** 2

    if __name__ == "__main__":
        print(*(it.payload["text"] for it in hortus.run(town(1), progress=False).events() if it.actor_id == "a"))
        print(len(hortus.study("s", town, dict(size=[1]), seeds=[0], progress=False).to_pandas("episodes")))
        print(round(hortus.solve(bowl, variables=dict(x=dict(min=-2, max=2)), progress=False).variables["x"], 2))
    """
    project.write("study.py", source)
    assert printed(project.python("study.py")) == "3 1 1.0"


def test_agents_may_each_be_given_the_same_method_or_partial_as_a_tool(project):
    source = """
    from functools import partial
    import hortus, hortus.testing

    class Shop:
        def price(self): return 3
        @hortus.tool(parallel=False)
        def stock(self): return 4

    def tax(shop): return 5

    def using(name): return hortus.FakeModel(script=[hortus.Decision(action=name)])

    def spec(*shops):
        agents = [
            hortus.Agent(name, using(name), tools=[it.price, it.stock, partial(tax, it)])
            for name, it in zip(("price", "stock", "tax"), shops)
        ]
        return hortus.RunSpec(agents=agents, max_ticks=1)

    if __name__ == "__main__":
        for play in (partial(hortus.run, progress=False), hortus.testing.run):
            print(sorted(it.payload["value"] for it in play(spec(*[Shop()] * 3)).events() if "value" in it.payload))
        hortus.run(spec(Shop(), Shop()))
    """
    project.write("study.py", source)
    done = project.python("study.py", code=1)
    assert printed(done) == "[3, 4, 5] [3, 4, 5]"
    assert "Two tools or actions have the name price" in done.stderr


def test_a_packages_version_may_be_of_a_subclass_of_str_as_pytorchs_is(project):
    body = """
    import click
    click.__version__ = type("Version", (str,), {})("9.9")
    def value(): return 1
    check(name="r")
    """
    project.write("study.py", plain(body))
    project.python("study.py")
    assert project.json("code r")["packages"]["click"] == "9.9"


def test_a_package_that_is_run_with_python_m(project):
    project.write("lab/__init__.py", "")
    project.write("lab/settings.py", "rate = 1")
    project.write("lab/late.py", "def bonus(): return 100")
    body = """
    import sys
    from . import settings
    def value():
        from .late import bonus
        return settings.rate + bonus()
    settings.rate = int(sys.argv[1])
    check()
    """
    project.write("lab/__main__.py", plain(body))
    assert printed(project.python("-m", "lab", "5")) == "105"


def test_set_up_statements_run_in_workers_but_do_not_write_the_callers_files_again(project):
    project.write("lib/extra.py", "BONUS = 3")
    body = """
    import decimal, os, pathlib, sys
    sys.path.insert(0, "lib")
    import extra
    os.environ["STUDY_MODE"] = "quick"
    decimal.DefaultContext.prec = decimal.getcontext().prec = 3
    pathlib.Path("out").mkdir()
    pathlib.Path("out/log.txt").write_text("begun")
    def value(): return extra.BONUS, os.environ["STUDY_MODE"], str(decimal.Decimal(1) / 3)
    if __name__ == "__main__":
        pathlib.Path("out/log.txt").write_text("under way")
        check()
    """
    project.write("study.py", plain(body))
    assert printed(project.python("study.py")) == "(3, 'quick', '0.333')"
    assert (project.root / "out/log.txt").read_text() == "under way"


def test_policies_tools_and_prompts_may_be_made_inside_a_function(project):
    project.write(
        "study.py",
        """
        import functools, hortus

        class Caller:
            def __init__(self, names):
                self.names = names
            async def decide(self, observation):
                return hortus.Decision(action=self.names[observation.tick], arguments={"x": 2})

        class Shop:
            def __init__(self, fee):
                self.fee = fee
            def charge(self, x: int):
                return x + self.fee

        def scale(x: int, by: int):
            return x * by

        def main(n):
            def shift(x: int):
                return x + n
            def prompt(observation):
                return f"{n}"
            tools = [Shop(n).charge, functools.partial(scale, by=n), shift]
            agent = hortus.Agent("a", policy=Caller(["charge", "scale", "shift"]), tools=tools, prompt=prompt)
            run = hortus.run(hortus.RunSpec(agents=[agent], max_ticks=3), progress=False)
            print([event.payload["value"] for event in run.events() if event.kind == "hortus.tool_result"])

        main(10)
        main(20)
        """,
    )
    assert printed(project.python("study.py")) == "[12, 20, 12] [22, 40, 22]"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            """
            import sqlite3
            def value(): return db.execute("select 1").fetchone()
            def main():
                global db
                db = sqlite3.connect(":memory:")
                check()
            main()
            """,
            "Workers cannot be given db",
        ),
        (
            """
            import threading
            class Stock:
                def __init__(self): self.lock, self.items = threading.Lock(), []
            stock = Stock()
            stock.items.append("tea")
            def value(): return stock.items
            check()
            """,
            "Workers cannot be given stock",
        ),
        (
            """
            import argparse
            parser = argparse.ArgumentParser()
            parser.add_argument("--out", type=argparse.FileType("w"), default="out.txt")
            args = parser.parse_args()
            def value(): return args.out.name
            check()
            """,
            "Workers cannot be given args",
        ),
    ],
    ids=["made in a function", "changed by a call", "made from the command line"],
)
def test_what_cannot_be_carried_is_refused_by_name_before_the_run(project, body, words):
    project.write("study.py", guarded(body))
    assert words in project.python("study.py", code=1).stderr
    assert not (project.root / ".hortus").exists()


def test_a_call_that_workers_leave_out_is_named_if_its_object_cannot_be_compared(project):
    body = """
    import sqlite3
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.execute("pragma user_version = 3")
    def value(): return db.execute("select 1").fetchone()
    check()
    """
    project.write("study.py", guarded(body))
    assert "without running `db.execute('pragma user_version = 3')`" in project.python("study.py").stderr


def test_a_module_that_has_changed_since_it_was_imported_is_noticed(project):
    project.write("helper.py", HELPER)
    body = """
    import importlib, pathlib
    import helper
    def value(): return helper.total()
    file = pathlib.Path("helper.py")
    file.write_text(file.read_text().replace("RATE +", "100 * RATE +"))
    try:
        check()
    except hortus.InvalidInput as error:
        print(error.code, "helper.py has changed" in str(error))
    importlib.reload(helper)
    check()
    """
    project.write("study.py", guarded(body))
    assert printed(project.python("study.py")) == "code_differs True 101"


def test_no_key_from_the_environment_is_in_the_store_or_an_archive(project):
    keys = {
        "SERVICE_API_KEY": "made-up-0123456789",
        "ODDLY_NAMED": "made-up-too",
        "PGPASSWORD": "made-up-word",
    }
    project.write(
        "keys.json", '{"api_key": "made-up-in-a-file", "hook": "https://h.test/made-up-0a1b2c3d4e5f"}'
    )
    body = """
    import base64, json, os
    KEY, other = os.environ["SERVICE_API_KEY"], os.getenv("ODDLY_NAMED")
    HEADERS = {"Authorization": f"Token {KEY}"}
    basic = base64.b64encode(KEY.encode()).decode()
    def load(name): return json.load(open("keys.json"))[name]
    from_file, hook = {"api_key": load("api_key")}, load("hook")
    copies = []
    def main():
        copies.extend(f"<{os.environ[name]}>" for name in ("SERVICE_API_KEY", "ODDLY_NAMED", "PGPASSWORD"))
        check(name="r")
    def value():
        return list(map(len, [KEY, other, HEADERS["Authorization"], basic, from_file["api_key"], hook, *copies]))
    main()
    """
    project.write("study.py", guarded(body))
    done = project.python("study.py", env=keys)
    assert (printed(done), done.stderr) == ("[18, 11, 24, 24, 17, 35, 20, 13, 14]", "")
    assert "made-up" not in (stored := stored_values(project)) and "bWFkZS11c" not in stored
    project.run("export r r.hortus", env=keys)
    (other := project.root / "other").mkdir()
    project.run("import ../r.hortus", cwd=other)
    assert "made-up" not in stored_values(project, cwd=other)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("TOKEN = 'sk-" + "a" * 20 + "'", "seems to hold a key"),
        ("#" * (9 << 20), "would pass 8,388,608 bytes"),
    ],
    ids=["a secret", "too large"],
)
def test_a_module_that_cannot_be_stored_is_read_from_its_file_with_a_warning(project, line, why):
    project.write("helper.py", f"{HELPER}\n{line}\n")
    project.write("study.py", guarded("\nimport helper\ndef value(): return helper.total()\ncheck(name='r')"))
    done = project.python("study.py")
    assert printed(done) == "2"
    assert "helper.py is not stored with the run" in done.stderr and why in done.stderr
    assert "helper.py is not in the archive" in project.run("export r r.hortus").stderr or "pass" in why
    project.run("code r --write out")
    assert [file.name for file in (project.root / "out").iterdir()] == ["study.py"]


def test_a_value_that_is_too_large_to_carry_is_made_again_or_refused(project):
    body = """
    import numpy as np
    table = np.{}
    def value(): return table.shape
    check()
    """
    project.write("study.py", guarded(body.format("arange(3_000_000)")))
    assert printed(project.python("study.py")) == "(3000000,)"
    project.write("study.py", guarded(body.format("random.rand(3_000_000)")))
    assert "Workers cannot be given table" in project.python("study.py", code=1).stderr


def test_a_solve_gets_the_values_that_its_functions_had_at_the_call(project):
    project.write(
        "study.py",
        """
        import sys, hortus

        def miss(x):
            return (x[0] - target) ** 2

        def at_least(floor):
            return lambda x: x[0] - floor

        def solve(objective, **options):
            found = hortus.solve(objective, x0=[0.0], method="SLSQP", progress=False, **options)
            print(round(found.x[0], 3))
            return found

        for target in map(float, sys.argv[1:]):
            solve(miss, name=f"t{target}")
        solve(lambda x: miss(x) + 1, constraints=[(at_least(6), ">=", 0), (at_least(7), ">=", 0)])
        again = solve(miss, from_run="t5.0")
        print(again.points == 0 < again.reused)
        target = 2.0
        try:
            solve(miss, name="t5.0", if_exists="resume")
        except hortus.InvalidInput as error:
            print(error.code)
        """,
    )
    done = project.python("study.py", "2", "5")
    assert (printed(done), done.stderr) == ("2.0 5.0 7.0 5.0 True spec_differs", "")
    assert project.json("code t2.0")["values"] == ["study.target"]
    assert project.json("evaluate miss --x 0")["value"] == 4


def test_an_evaluation_cannot_spoil_the_next_through_its_directory_or_environment(project):
    project.write("case/k.txt", "3")
    project.write(
        "duct.py",
        """
        import os

        def loss(x):
            os.chdir("case")
            os.environ["CALLS"] = os.environ.get("CALLS", "") + "x"
            return (x[0] - float(open("k.txt").read())) ** 2 + len(os.environ["CALLS"])
        """,
    )
    project.run("register duct.py --yes --no-probe")
    found = project.json("solve --objective loss --x0 0 --method SLSQP")
    assert (round(found["x"][0], 3), round(found["objective"], 3)) == (3, 1)


def test_an_evaluators_outputs_keep_their_order(project):
    project.write(
        "beam.py", "import numpy as np\ndef beam(x): return {'mass': np.int64(2), 'bend': x[0] ** 2}"
    )
    project.run("register beam.py --yes")
    assert list(project.json("evaluate beam --x 3")["value"].items()) == [("mass", 2), ("bend", 9)]
    project.run("solve --objective beam.bend --x0 1 --method SLSQP --run s")
    assert list(json.loads(project.json("table s points")[0]["outputs"])) == ["mass", "bend"]


def test_a_setting_that_only_a_modules_validator_reads_is_carried(project):
    module = """
    from typing import Annotated
    import pydantic
    MOST = 1
    Capped = Annotated[int, pydantic.AfterValidator(lambda n: min(n, MOST))]
    class Order(pydantic.BaseModel):
        size: Capped
    """
    project.write("shop.py", dedent(module))
    body = """
    import shop
    shop.MOST = 3
    def value(): return shop.Order(size=9).size
    check()
    """
    project.write("study.py", guarded(body))
    assert printed(project.python("study.py")) == "3"
