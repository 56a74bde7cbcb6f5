import pytest

import hortus
from hortus.worlds.garden import Garden

MARKET = """
import hortus

class Market(hortus.World[int]):
    starting_cash: int = 1000
    fee: float = 0.0

def market() -> hortus.RunSpec:
    agents = [hortus.Agent("ann", policy="random://"), hortus.Agent("bob")]
    return hortus.RunSpec(world=Market(fee=0.5), agents=agents, seed=5, mode="free", max_ticks=9)
"""


def test_navigation_is_four_agents_for_sixty_ticks(project, played):
    assert project.run("play navigation").exit_code == 3
    spec = played.spec
    assert [(agent.id, agent.policy) for agent in spec.agents] == [(f"a{n}", "fake://") for n in range(4)]
    assert (spec.world, spec.seed, spec.mode, spec.max_ticks) == (Garden(), 0, "lockstep", 60)
    assert (played.name.rpartition("-")[0], played.limits) == ("navigation", hortus.Limits())


@pytest.mark.parametrize("name", ["run=a.{1}", "--run a.{1}"])
def test_keys_and_options_reach_the_runtime(project, played, name):
    project.run(
        f"play navigation {name} seed=7 mode=free policy_uri=fake://?latency_ms=5 env.max_ticks=8 env.sight=2"
        " limits.concurrency=1_000 limits.outage_s=2.5 --pool gpu --detach --json --data-dir here"
    )
    spec = played.spec
    assert (spec.seed, spec.mode, spec.max_ticks, spec.world.sight) == (7, "free", 8, 2)
    assert {agent.policy for agent in spec.agents} == {"fake://?latency_ms=5"}
    assert played.limits == hortus.Limits(concurrency=1000, outage_s=2.5)
    assert (played.name, played.pool, played.detach, played.as_json) == ("a.{1}", "gpu", True, True)
    assert played.data_dir == project.root / "here"


def test_a_run_spec_keeps_what_is_not_given(project, played):
    project.recipe(MARKET)
    project.run("play mine world.starting_cash=2_000")
    spec = played.spec
    assert (spec.seed, spec.mode, spec.max_ticks) == (5, "free", 9)
    assert (spec.world.starting_cash, spec.world.fee) == (2000, 0.5)
    assert [agent.policy for agent in spec.agents] == ["random://", "fake://"]


def test_a_run_spec_takes_what_is_given_even_if_it_is_the_default(project, played):
    project.recipe(MARKET)
    project.run("play mine seed=0 mode=lockstep max_ticks=none policy_uri=fake://")
    spec = played.spec
    assert (spec.seed, spec.mode, spec.max_ticks) == (0, "lockstep", None)
    assert {agent.policy for agent in spec.agents} == {"fake://"}


def test_a_dry_run_shows_the_final_run_spec(project):
    project.recipe(MARKET)
    config = project.dry("play mine seed=8 agents.1.policy=random://")["config"]
    assert (config["seed"], config["world"]["fee"], config["agents"][1]["policy"]) == (8, 0.5, "random://")


def test_a_worlds_fields_are_checked(project):
    project.recipe(MARKET)
    assert "Did you mean world.fee?" in project.refusal("play mine world.fees=1")
    assert "Expected `int`" in project.refusal("play mine world.starting_cash=lots")


def test_a_dry_run_stores_nothing_and_shows_no_password(project, played):
    output = project.run("play navigation env.walls=0.2 --dry-run --redis-url redis://:hush@localhost").output
    assert "config.env.walls = 0.2" in output
    assert "hush" not in output
    assert not vars(played) and not list(project.root.iterdir())
