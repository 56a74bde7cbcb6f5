import pytest

from contracts.errors import InvalidInput
from hortus.recipes import SystemConfig
from hortus.recipes.recipe import load_recipe, locate_recipe
from hortus.recipes.runner import load_tool, prepare

RUN_SPEC = """
import hortus

def run() -> hortus.RunSpec:
    return hortus.RunSpec(agents={}, max_ticks=2)

def trainer() -> TrainerConfig:
    return TrainerConfig(curriculum=[SimulationConfig(name="only", env=run())])
"""


def prepared(line, **settings):
    verb, name = line.split()
    return prepare(
        load_tool(verb, f"hortus.verbs.{verb}"),
        load_recipe(locate_recipe(name)),
        settings,
        SystemConfig(recipe=name),
    )


@pytest.mark.parametrize("recipe", ["navigation", "arena"])
def test_each_built_in_recipe_serves_each_verb(project, recipe):
    for suite in ("eval", "curriculum"):
        assert len(project.dry(f"sim {recipe} suite={suite}")["simulations"]) > 1
    config = project.dry(f"train {recipe} trainer.total_timesteps=10_000_000 ppo.net_arch=32,32")["config"]
    assert (config["total_timesteps"], config["ppo"]["net_arch"]) == (10_000_000, [32, 32])
    assert project.dry(f"play {recipe} env.num_agents=50")["config"]["env"]["num_agents"] == 50


def test_a_sweep_is_every_combination(project):
    report = project.dry("sim arena builder=env sweep.env.regrowth=0.1,0.2 sweep.mode=lockstep,free")
    assert report["simulations"] == [
        f"arena env.regrowth={chance} mode={mode}" for chance in (0.1, 0.2) for mode in ("lockstep", "free")
    ]


@pytest.mark.parametrize("setting", ["env.sight=1,2", "evals.env.sight=1,2", "config.env.sight=[1,2]"])
def test_a_sweep_takes_a_key_and_a_list_however_they_are_written(project, setting):
    suite = prepared("sim navigation", suite="eval", **dict([f"sweep.{setting}".split("=")])).suite()
    assert [(each.spec.world.sight, each.first_seed) for each in suite] == [
        (sight, seed) for sight in (1, 2) for seed in (0, 10, 20)
    ]


def test_a_run_spec_can_be_swept_and_given_a_time(project):
    project.recipe(RUN_SPEC.format("[hortus.Agent('a')]"))
    (untimed,), (timed,) = prepared("sim mine").suite(), prepared("sim mine", max_time_s="5").suite()
    assert (untimed.max_time_s, timed.max_time_s) == (None, 5)
    line = "sim mine sweep.agents.policy=random://,fake://"
    assert len(project.dry(line)["simulations"]) == 2
    assert "the same episodes" in project.refusal(f"{line} policy_uris=fake://")


@pytest.mark.parametrize("line", ["sim mine", "play mine policy_uri=fake://", "train mine"])
def test_a_malformed_run_spec_is_explained(project, line):
    project.recipe(RUN_SPEC.format("['a']"))
    with pytest.raises(InvalidInput, match=r"must hold hortus\.Agent values"):
        project.run(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sim navigation", "suite=eval"),
        ("sim navigation suite=eval episodes=0", "episodes=0"),
        ("sim navigation suite=eval sweep.env.wall=0.1", "Did you mean env.walls?"),
        ("sim navigation suite=eval sweep.env.walls=0.1,2", "env.walls=2"),
        ("sim navigation suite=eval sweep.env.walls=", "has no values"),
        ("sim navigation suite=eval sweep.policy_uris=a,b", "cannot be swept"),
        ("sim navigation suite=eval sweep.suite=eval,curriculum", "cannot be swept"),
        ("sim navigation suite=eval max_ticks=3 sweep.env.max_ticks=1,2", "the same episodes"),
        ("sim navigation suite=eval episodes=3 sweep.num_episodes=1,2", "the same episodes"),
        ("sim arena suite=eval env.regrowth=2", "from 0 to 1"),
        ("train arena ppo.learning_rate=0", "ppo.learning_rate=0"),
    ],
)
def test_a_mistake_is_explained(project, line, expected):
    assert expected in project.refusal(line)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("policy_uris=random://,run://nobody", "No training named nobody"), ("name=same", "are named same")],
)
def test_a_set_that_cannot_be_played_stores_nothing(project, keys, expected):
    with pytest.raises(InvalidInput, match=expected):
        project.run(f"sim navigation suite=eval {keys}")
    assert not list(project.root.iterdir())
