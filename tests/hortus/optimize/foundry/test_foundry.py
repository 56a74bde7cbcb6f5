import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import bus.foundry
from contracts.errors import InvalidInput
from hortus.optimize import foundry


def test_a_change_is_noticed_and_makes_a_new_version_while_a_tool_keeps_its_own(workshop):
    workshop.write("rate.py", "RATE = 2")
    workshop.write("fees.py", "from rate import RATE\ndef fee(x): return RATE * x[0]")
    (first,) = workshop.register("fees.py")
    assert workshop.register("fees.py") == [first]
    assert foundry.changed_notice(first) is None

    before = workshop.caller()
    workshop.write("rate.py", "RATE = 3")
    assert "rate.py has changed" in foundry.changed_notice(first)
    (second,) = workshop.register("fees.py")
    assert (second.evaluator_id, second.version) == ("fee_eval", 2)
    assert foundry.evaluators(workshop.store) == [second]
    assert (before("fee_eval", 1), workshop.caller()("fee_eval", 1)) == ({"value": 2}, {"value": 3})


def test_two_registrations_at_once_keep_both_and_a_repeat_changes_nothing(workshop, monkeypatch):
    for folder in ("north", "south"):
        workshop.write(f"{folder}/site.py", "def rent(x): return 2 * x[0]")
    north, south = workshop.inspect("north/site.py"), workshop.inspect("south/site.py")
    append = bus.foundry.append

    def overtaken(*arguments):
        monkeypatch.setattr(bus.foundry, "append", append)
        workshop.confirm(north, "first")
        return append(*arguments)

    monkeypatch.setattr(bus.foundry, "append", overtaken)
    registered = workshop.confirm(south, "second")
    assert workshop.confirm(south, "second") == registered
    assert [each.evaluator_id for _, each in bus.foundry.read(workshop.store).history] == [
        "rent_eval",
        "south_rent_eval",
    ]
    with pytest.raises(InvalidInput, match=r"Use an id: rent_eval .* south_rent_eval"):
        foundry.find(workshop.store, "rent")
    with pytest.raises(InvalidInput, match="Did you mean rent_eval"):
        foundry.find(workshop.store, "rnet_eval")


def test_wrappers_work_side_by_side_without_hortus_or_the_originals(workshop):
    for name, rate in (("cheap", 2), ("dear", 5)):
        workshop.write(f"{name}/rate.py", f"RATE = {rate}")
        workshop.write(f"{name}/fees.py", f"def {name}(x):\n from rate import RATE\n return RATE * x[1]")
        workshop.register(f"{name}/fees.py")
        (workshop.root / name).rename(f"{name} moved")
    foundry.project(workshop.store)
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["hortus", "workers", "bus", "contracts", "msgspec"]))
        sys.path.insert(0, ".paola_data/evaluators")
        import cheap_eval, dear_eval
        print([each.evaluate([0, 1]) for each in (cheap_eval, dear_eval, cheap_eval)])
        cheap_eval.evaluate([1])
    """
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout == "[2.0, 5.0, 2.0]\n"
    assert "ValueError: Expected 2D input or more, got 1D" in ran.stderr


def test_odd_paths_and_docstrings_stay_text(workshop):
    path, doc = 'it\'s """ {a}\n\\N/f.py', "Ends '''\"\"\" {0} \\x\nraise SystemExit"
    workshop.write(path, f"def odd(x):\n {doc!r}\n return 2 * x[0]")
    workshop.register(path)
    foundry.project(workshop.store)
    wrapper = runpy.run_path(".paola_data/evaluators/odd_eval.py")
    assert (wrapper["METADATA"]["source_file"], wrapper["METADATA"]["description"]) == (path, doc)
    assert wrapper["evaluate"](4) == 8
    (entry,) = json.loads(Path(".paola_data/foundry/evaluators.json").read_bytes())["evaluators"]
    assert entry["metadata"]["original_source"] == f"{path}::odd"


def test_a_folder_that_cannot_be_written_is_only_a_warning(workshop):
    workshop.write(".paola_data", "in the way")
    workshop.write("fees.py", "def fee(x): return 1")
    workshop.register("fees.py", probe=False)
    assert "cannot be written" in foundry.project(workshop.store)
