"""A run starts from a script, a package, an event loop or a notebook."""

import pytest

import hortus
from tests.hortus.api.scripts import SHOP, observations, with_shop
from tests.hortus.api.shop import Market, market
from tests.support.waiting import wait_until

GATED_BUYER = """
import asyncio
from pathlib import Path


class Gated:
    async def decide(self, observation):
        while observation.tick == 5 and Path("gate").exists():
            Path("waiting").touch()
            await asyncio.sleep(0.01)
        return BUY
"""


@pytest.fixture(scope="module")
def digest():
    return hortus.testing.run(market()).digest


def test_buying_raises_the_price():
    assert hortus.testing.run(market(traders=2), max_ticks=1).state.price == 102


def test_the_kit_builds_the_world_as_workers_do():
    """They decode its config, so a 1 in a float field is 1.0 to them."""

    class Taxed(Market):
        rate: float = 0.5

        def observe(self, state, actor_id):
            return f"The rate is {self.rate}"

    run = hortus.testing.run(market(world=Taxed(rate=1)), max_ticks=1)
    assert observations(run, "t0")[0].view == "The rate is 1.0"


def test_repeated_deliveries_leave_the_digest(digest):
    assert hortus.testing.run(market(), deliveries=3).digest == digest


@pytest.mark.parametrize("guard", ["if __name__ == '__main__':", "if True:"], ids=["guarded", "unguarded"])
def test_a_killed_script_is_resumed_by_running_it_again(project, digest, guard):
    ending = f"""
{guard}
    run = hortus.run(market(Gated), name="m1", if_exists="resume")
    with open("endings", "a") as endings:
        print(run.status, run.digest, isinstance(run.state, State), file=endings)
"""
    project.write("script.py", with_shop(GATED_BUYER + ending))
    gate = project.write("gate", "")
    project.start_python("script.py")
    wait_until((project.root / "waiting").exists, "the run is half way")
    project.kill_everything()
    gate.unlink()

    project.python("script.py")
    assert (project.root / "endings").read_text() == f"finished {digest} True\n"
    assert [run["run"] for run in project.json("runs")] == ["m1"]


@pytest.mark.smoke
def test_a_package_runs_with_python_m(project, digest):
    project.write("study/__init__.py", "")
    project.write("study/shop.py", SHOP)
    project.write(
        "study/__main__.py",
        """
        import hortus

        from .shop import BUY, market

        class Eager:
            async def decide(self, observation):
                return BUY

        if __name__ == "__main__":
            print(hortus.run(market(Eager), name="m1").digest)
        """,
    )
    assert project.python("-m", "study").stdout.strip() == digest
    assert project.json("replay --run m1")["digest"] == digest


def test_a_cancelled_arun_is_resumed_by_run_under_the_same_event_loop(project, digest):
    ending = """
async def main():
    playing = asyncio.create_task(hortus.arun(market(Gated), name="m1"))
    while not (Path("waiting").exists() or playing.done()):
        await asyncio.sleep(0.01)
    playing.cancel()
    await asyncio.wait([playing])
    print(playing.cancelled(), hortus.open("m1").status)
    print(hortus.run(market(Gated), name="m1", if_exists="resume").digest)
    print((await hortus.arun(market(Gated), name="m1", if_exists="resume")).status)

if __name__ == "__main__":
    asyncio.run(main())
"""
    project.write("script.py", with_shop(GATED_BUYER + ending))
    gate = project.write("gate", "")
    script = project.start_python("script.py")
    script.wait_to_say("Waiting for the calls in flight")
    gate.unlink()
    assert script.wait(0).stdout.split() == ["True", "interrupted", digest, "finished"]


def test_a_class_with_no_file_gives_the_same_digest_in_the_kit_and_on_workers(project, digest):
    cell = with_shop("print(hortus.testing.run(market()).digest, hortus.run(market()).digest)")
    assert project.python("-c", cell).stdout.split() == [digest, digest]


def test_a_name_in_use_is_refused_and_a_differing_spec_is_named(project):
    ending = """
    def refusal(spec, **options):
        try:
            hortus.run(spec, name="m1", **options)
        except hortus.InvalidInput as error:
            print(error)

    if __name__ == "__main__":
        hortus.run(market(), name="m1")
        refusal(market())
        for other in (
            market(max_ticks=13),
            market(world=Market(starting_cash=5)),
            market(traders=4),
            market(instructions="Hurry"),
            market("random://"),
        ):
            refusal(other, if_exists="resume")
    """
    project.write("script.py", with_shop(ending))
    expected = ["resume", "max_ticks was 12 and is 13", "starting_cash=5", "agents", "instructions", "policy"]
    for words, line in zip(expected, project.python("script.py").stdout.splitlines(), strict=True):
        assert words in line


def test_a_script_with_no_guard_may_start_its_run_with_asyncio_run(project):
    project.write(
        "script.py",
        """
        import asyncio, hortus

        class Idle:
            async def decide(self, observation):
                return hortus.Decision(action="wait")

        spec = hortus.RunSpec(agents=[hortus.Agent("a", policy=Idle)], max_ticks=1)
        print(asyncio.run(hortus.arun(spec)).status)
        """,
    )
    assert project.python("script.py").stdout == "finished\n"
    assert len(project.json("runs")) == 1
