import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from contracts.errors import HortusError
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

FAULTS = """
    import os, signal, sys
    def raises(x): return 1 / int(x[0])
    def exits(x): sys.exit("no mesh")
    def vanishes(x): os._exit(7)
    def crashes(x): os.kill(os.getpid(), signal.SIGBUS)
    def forgets(x): pass
    def diverges(x): return {"lift": float("nan")}
    def chats(x): return "high"
    def same(x): return x
"""


def test_each_failure_has_a_code_a_place_and_the_point_and_costs_one_call(workshop):
    workshop.write("faults.py", FAULTS)
    workshop.register("faults.py", probe=False)
    call = workshop.caller()
    for function, code, said in [
        ("raises", "evaluator_raised", "faults.py, line 2: raises raised ZeroDivisionError at x = [0.25]"),
        ("exits", "evaluator_exited", "line 3: exits called exit at x = [0.25]: no mesh"),
        ("vanishes", "evaluator_exited", "exit with code 7 at x = [0.25]"),
        ("crashes", "evaluator_crashed", "line 5: crashes crashed with SIGBUS at x = [0.25]"),
        ("forgets", "evaluator_returned_none", "forgets returned None at x = [0.25]"),
        ("diverges", "evaluator_not_finite", "returned NaN for 'lift' at x = [0.25]"),
        ("chats", "evaluator_bad_result", "returned 'high'"),
    ]:
        with pytest.raises(HortusError) as failure:
            call(f"{function}_eval", 0.25)
        assert failure.value.code == code
        assert said in str(failure.value)
        assert call("same_eval", 0.1 + 0.2, 5e-324, 1e308) == {"value": [0.1 + 0.2, 5e-324, 1e308]}


@pytest.mark.skipif(not Path("/proc").exists(), reason="Finding processes needs /proc.")
def test_a_hang_ends_with_all_that_it_started(workshop):
    workshop.write(
        "hang.py",
        """
        import pathlib, subprocess
        def solve(x):
            solvers = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
            pathlib.Path(__file__).with_name("pids").write_text(" ".join(str(each.pid) for each in solvers))
            solvers[0].wait()
        """,
    )
    workshop.register("hang.py", probe=False)
    with pytest.raises(HortusError, match="line 5: solve timed out after 2 s") as failure:
        workshop.caller(timeout_s=2)("solve_eval", 1)
    assert failure.value.code == "evaluator_timeout"
    assert not any(map(is_alive, (workshop.root / "pids").read_text().split()))


def test_calls_at_once_get_a_child_and_a_folder_each_which_last_as_long_as_the_tool(workshop):
    workshop.write("gain.txt", "3")
    workshop.write("deck.txt", "old")
    workshop.write(
        "meet.py",
        """
        import os, pathlib, time
        def meet(x):
            pathlib.Path("deck.txt").write_text(str(x[0]))
            here = pathlib.Path(__file__).parent
            (here / f"{x[0]}.arrived").write_text(os.getcwd())
            while len(list(here.glob("*.arrived"))) < 2:
                time.sleep(0.01)
            return [os.getpid(), float(open("deck.txt").read()) * float(open("gain.txt").read())]
        """,
    )
    workshop.register("meet.py", probe=False)
    call = workshop.caller()
    with ThreadPoolExecutor() as threads:
        pids, values = zip(
            *(each["value"] for each in threads.map(call, ["meet_eval"] * 2, [1, 2])), strict=True
        )
    assert values == (3, 6)
    assert len({*pids, os.getpid()}) == 3
    assert call("meet_eval", 1)["value"][0] in pids
    assert (workshop.root / "deck.txt").read_text() == "old"

    folders = [Path(each.read_text()) for each in workshop.root.glob("*.arrived")]
    del call
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids), "the children have ended")
    assert not any(folder.exists() for folder in folders)


def test_siblings_are_stored_whatever_their_names_and_wherever_they_are_imported(workshop):
    for number, name in enumerate(
        ["src/workers", "src/bus", "src/contracts", "src/parts/gear", "lib/far", "near/by"]
    ):
        workshop.write(f"{name}.py", f"N = {10**number}")
    workshop.write(
        "src/random.py",
        """
        import os, random, sys
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "lib"))
        sys.path.append("near")
        import workers, far, by
        from bus import N
        def total(x):
            import contracts
            from parts import gear
            return workers.N + N + contracts.N + gear.N + far.N + by.N + random.randint(0, 0)
        """,
    )
    workshop.register("src/random.py", probe=False)
    for folder in ("src", "lib", "near"):
        shutil.rmtree(workshop.root / folder)
    assert workshop.caller()("total_eval", 0) == {"value": 111111}


def test_a_package_finds_its_modules_and_its_data(workshop):
    workshop.write("plant/__init__.py", "UNIT = 100")
    workshop.write("plant/heat/__init__.py", "")
    workshop.write("plant/heat/decimal.py", "TENS = 20")
    workshop.write("plant/heat/ones.txt", "3")
    workshop.write(
        "plant/heat/loss.py",
        """
        from decimal import Decimal
        from importlib.resources import files
        from .. import UNIT
        from .decimal import TENS
        def loss(x): return Decimal(files(__package__).joinpath("ones.txt").read_text()) + UNIT + TENS
        """,
    )
    workshop.register("plant/heat/loss.py", probe=False)
    assert workshop.caller()("loss_eval", 0) == {"value": 123}
    assert not list(workshop.root.rglob("__pycache__"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffdef größe(x):\r\n\treturn len('°') * x[0]\r\n".encode(),
        "# coding: cp1252\ndef größe(x): return len('€') * x[0]".encode("cp1252"),
    ],
    ids=["bom-crlf", "cp1252"],
)
def test_a_file_is_read_as_python_reads_it(workshop, saved):
    workshop.write("old models/rev 1.2.py", saved)
    workshop.register("old models/rev 1.2.py")
    assert workshop.caller()("größe_eval", 4) == {"value": 4}
