import pytest

from contracts.errors import InvalidInput


@pytest.mark.parametrize("recipe", ["navigation", "arena"])
def test_each_built_in_recipe_serves_each_verb(project, recipe):
    for suite in ("eval", "curriculum"):
        assert len(project.dry(f"sim {recipe} suite={suite}")["simulations"]) > 1
    config = project.dry(f"train {recipe} trainer.total_timesteps=10_000_000 ppo.net_arch=32,32")["config"]
    assert (config["total_timesteps"], config["ppo"]["net_arch"]) == (10_000_000, [32, 32])
    assert project.dry(f"play {recipe} env.num_agents=50")["config"]["env"]["num_agents"] == 50


def test_a_sweep_is_every_combination(project):
    report = project.dry("sim arena suite=env sweep.env.regrowth=0.1,0.2 sweep.mode=lockstep,free")
    assert report["simulations"] == [
        f"arena env.regrowth={chance} mode={mode}" for chance in (0.1, 0.2) for mode in ("lockstep", "free")
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sim navigation", "suite=eval"),
        ("sim navigation suite=evil", "Choose from: curriculum, env, eval"),
        ("sim navigation suite=eval episodes=0", "episodes=0"),
        ("sim navigation suite=eval sweep.env.wall=0.1", "Did you mean env.walls?"),
        ("sim navigation suite=eval sweep.env.walls=0.1,2", "env.walls=2"),
        ("sim navigation suite=eval sweep.env.walls=", "has no values"),
        ("sim navigation suite=eval sweep.policy_uris=a,b", "cannot be swept"),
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
