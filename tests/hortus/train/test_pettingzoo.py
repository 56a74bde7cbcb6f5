from copy import deepcopy

import pytest
from msgspec.structs import replace
from pettingzoo.test import parallel_api_test, parallel_seed_test

import hortus
from contracts.spec import with_policy
from examples import nim
from hortus.recipes import ArenaConfig, EnvConfig
from hortus.train.pettingzoo import WorldEnv
from tests.hortus.train import lamps

SPECS = {
    "garden": EnvConfig(max_ticks=15).run_spec(),
    "arena": ArenaConfig(max_ticks=15).run_spec(),
    "turn by turn": lamps.game(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_it_passes_pettingzoos_own_tests(spec):
    parallel_api_test(WorldEnv(spec), num_cycles=100)
    parallel_seed_test(lambda: WorldEnv(spec), num_cycles=100)


def test_an_episode_is_the_one_that_the_bus_would_play():
    spec = replace(ArenaConfig(num_agents=20, width=8, height=6, max_ticks=6).run_spec(), seed=5)
    picks = [9, 5, 7, 9, 0, 9]
    choices = [(type(action).__name__.lower(), action) for action in spec.world.choices()]
    script = [
        hortus.Decision(
            action=name, arguments={key: getattr(action, key) for key in action.__struct_fields__}
        )
        for name, action in map(choices.__getitem__, picks)
    ]
    run = hortus.testing.run(with_policy(spec, hortus.FakeModel(script)), check=False)

    env, earned = WorldEnv(spec), 0
    env.reset(seed=5)
    for pick in picks:
        _, rewards, terminations, truncations, _ = env.step(dict.fromkeys(env.agents, pick))
        earned += rewards["a0"]
    assert env.render() == spec.world.draw(run.state)
    assert earned == pytest.approx(spec.world.reward(run.state, "a0"))
    assert (terminations["a0"], truncations["a0"], env.agents) == (False, True, [])


def test_only_an_active_agent_needs_an_action():
    env = WorldEnv(lamps.game())
    assert env.reset()[1] == {"a": {"active": True}, "b": {"active": False}}
    env.step({"a": 0})
    with pytest.raises(hortus.InvalidInput, match="b needs an action from 0 to 3, not 4"):
        env.step({"b": 4})


def test_a_copy_plays_the_same_episodes():
    """Wrappers that run many environments side by side copy the first."""
    env = WorldEnv(SPECS["arena"], render_mode="ansi")
    copy = deepcopy(env)
    assert copy.reset(seed=3)[0]["a0"].tolist() == env.reset(seed=3)[0]["a0"].tolist()
    assert (copy.render_mode, copy.render()) == ("ansi", env.render())


def test_a_config_or_a_window_is_refused():
    with pytest.raises(hortus.InvalidInput, match=r"needs a hortus\.RunSpec"):
        WorldEnv(EnvConfig())
    with pytest.raises(hortus.InvalidInput, match="Give 'ansi' or None"):
        WorldEnv(SPECS["arena"], render_mode="human")


@pytest.mark.parametrize("reward", [float("nan"), None])
def test_a_reward_that_is_no_number_is_traced_to_its_method(reward):
    class Broken(lamps.Lamps):
        def reward(self, state, actor_id):
            return reward

    with pytest.raises(hortus.InvalidInput, match=r"Broken\.reward must give a finite number"):
        WorldEnv(replace(lamps.game(), world=Broken()))


def test_a_world_without_the_hooks_is_told_which_it_lacks():
    with pytest.raises(hortus.InvalidInput, match="encode, choices, reward"):
        WorldEnv(nim.spec())
