"""A user edits the world between two sittings."""

from tests.hortus.api.scripts import SHOP

SCRIPT = """
import sys

import hortus
from shop import market

if __name__ == "__main__":
    spec = market(traders=1, max_ticks=None, wake="message")
    run = hortus.run(spec, name="m1", if_exists="resume", accept_code="accept" in sys.argv)
    print(run.status == "paused", [hold.kind for hold in run.waiting], run.decisions)
"""
IN_CENTS = """
class Bought(hortus.Event):
    cents: int
    version = 3

    @classmethod
    def upgrade(cls, payload, version):
        return {"dimes": payload["cost"] * 10} if version == 1 else {"cents": payload["dimes"] * 10}
"""


def test_changed_code_holds_the_run_until_accepted_and_its_old_events_are_upgraded(project):
    project.write("shop.py", SHOP)
    project.write("script.py", SCRIPT)
    project.python("script.py")
    project.run("send m1 t0 Buy")
    assert project.python("script.py").stdout == "False [] 1\n"
    before = project.json("replay --run m1")

    renamed = SHOP.replace("Bought(cost=cost)", "Bought(cost * 100)").replace(
        "event.cost", "event.cents // 100"
    )
    project.write("shop.py", renamed.replace("    cost: int", "    cents: int"))
    assert "raise its `version`" in project.run("replay --run m1", code=2).stderr
    project.write("shop.py", renamed.replace("\nclass Bought(hortus.Event):\n    cost: int\n", IN_CENTS))
    assert project.json("replay --run m1") == before

    project.run("send m1 t0 Again")
    held = project.python("script.py")
    assert held.stdout == "True ['code_changed'] 1\n"
    assert "shop.py" in held.stderr
    assert "accept_code=True" in held.stderr
    assert project.python("script.py", "accept").stdout == "False [] 2\n"
    assert project.json("replay --run m1")["state"] == {"cash": {"t0": 799}, "price": 102}


def test_a_bug_holds_the_run_at_its_line_and_the_mended_script_goes_on(project):
    line = "        cost = action.shares * state.price"
    source = SHOP + "\nprint(hortus.run(market(), name='m1', if_exists='resume', accept_code=True).status)\n"
    project.write("script.py", source.replace(line, f"{line} + 0 // (context.tick - 2)"))
    held = project.python("script.py")
    assert held.stdout == "paused\n"
    assert f"script.py, line {SHOP.splitlines().index(line) + 1}: ZeroDivisionError" in held.stderr

    project.write("script.py", source)
    assert project.python("script.py").stdout == "finished\n"


def test_standing_workers_see_an_edit_to_a_helper_that_is_accepted(project, pool):
    """Otherwise a mended helper stays broken, and a new run is played by rules that no file has."""
    project.write("fees.py", "def fee(): return 1 // 0")
    project.write("shop.py", "import fees\n" + SHOP.replace("cost=cost", "cost=cost + fees.fee()"))
    project.write(
        "script.py",
        """
        import sys, hortus, shop
        spec = shop.market(traders=1, max_ticks=1)
        run = hortus.run(spec, name=sys.argv[1], if_exists="resume", accept_code=True, pool="standing")
        print(run.status, run.state.cash["t0"])
        """,
    )
    pool.start()
    assert project.python("script.py", "m1").stdout == "paused 1000\n"
    project.write("fees.py", "def fee(): return 5")
    assert project.python("script.py", "m1").stdout == "finished 895\n"
    project.write("fees.py", "def fee(): return 50")
    assert project.python("script.py", "m2").stdout == "finished 850\n"
