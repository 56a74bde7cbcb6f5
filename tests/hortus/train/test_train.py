import os
from pathlib import Path

import pytest

import hortus
from hortus.extras import is_installed
from hortus.policies.trained import checkpoints, paths
from hortus.recipes import EnvConfig, EvaluationConfig, PPOConfig, SimulationConfig, TrainerConfig
from hortus.recipes.builtin import navigation
from hortus.train import driver
from hortus.verbs.training_setup import planned
from tests.hortus.train.kit import LAMPS, needs
from tests.support.waiting import wait_until


@needs("stable_baselines3", "train")
def test_a_killed_training_goes_on_learns_and_is_judged_on_the_bus(project):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    project.write("recipes/lamps.py", LAMPS.read_text())
    line = "train lamps run=local.jack.1"
    project.start(line, "trainer.total_timesteps=10_000_000")
    (file,) = wait_until(
        lambda: paths.trained(project.root / ".hortus"), "there is a checkpoint", deadline_s=150
    )
    project.kill_everything()
    survived = checkpoints.load(file).description.origin.timesteps
    assert "another seed" in project.run(line, "seed=1", code=2).stderr

    total = survived + 4_000
    (elsewhere := project.root / "elsewhere").mkdir()
    import_path = os.pathsep.join([str(elsewhere), *filter(None, [project.env.get("PYTHONPATH")])])
    again = project.run(line, f"total_timesteps={total}", "--json", env={"PYTHONPATH": import_path})
    report = again.json
    assert f"goes on from its checkpoint of {survived:,} steps" in again.stderr
    assert (report["status"], report["checkpoint"]) == ("finished", str(file))
    assert total <= report["timesteps"] < total + 256
    assert report["mean_reward"] > 4  # Of 5, where chance earns 1.25.
    assert [each["policy_uri"] for each in report["episodes"]] == ["run://local.jack.1"] * 2
    assert project.json("resume local.jack.1")["episodes"] == report["episodes"]

    curves = EventAccumulator(str(file.with_name("tensorboard"))).Reload()
    assert curves.Scalars("curriculum/stage")[-1].value == 2
    assert curves.Scalars("rollout/mean_reward")[-1].step == report["timesteps"]


def plan(config):
    return planned(config, "name", Path("unused"), seed=0, wandb=False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(driver, "is_installed", lambda name: False)
    with pytest.raises(hortus.InvalidInput, match=r"pip install 'hortus\[train\]'"):
        plan(navigation.trainer()).require_extras()


def test_a_folder_of_logs_is_not_taken_for_the_extra(tmp_path, monkeypatch):
    (tmp_path / "curves").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert is_installed("msgspec") and not is_installed("curves")


def test_ppo_settings_are_checked_and_equal_to_what_is_stored():
    assert TrainerConfig(ppo=PPOConfig(net_arch=[8])).ppo == PPOConfig(net_arch=(8,))
    with pytest.raises(ValueError, match="n_steps"):
        TrainerConfig(ppo=PPOConfig(n_steps=0))


def test_what_one_policy_cannot_learn_is_refused_before_training():
    near, far = (SimulationConfig(name=f"sight {sight}", env=EnvConfig(sight=sight)) for sight in (2, 3))
    endless = SimulationConfig(
        name="endless", env=hortus.RunSpec(world=near.run_spec().world, agents=[hortus.Agent("a")])
    )
    for config, why in [
        (TrainerConfig(), "curriculum is empty"),
        (TrainerConfig(curriculum=[near, far]), "sight 3 needs another policy than sight 2"),
        (
            TrainerConfig(curriculum=[near], evaluation=EvaluationConfig(simulations=[far])),
            "view of 55 numbers",
        ),
        (TrainerConfig(curriculum=[endless]), "never ends"),
    ]:
        with pytest.raises(hortus.InvalidInput, match=why):
            plan(config)


def test_resume_takes_only_a_total():
    training, run = plan(navigation.trainer()), type("Run", (), {"name": "name"})
    assert (
        training.with_settings({"trainer.total_timesteps": "10_000_000"}, run).total_timesteps == 10_000_000
    )
    for settings in ({"total_timesteps": "0"}, {"total_timesteps": "nan"}, {"seed": "1"}):
        with pytest.raises(hortus.InvalidInput):
            training.with_settings(settings, run)
