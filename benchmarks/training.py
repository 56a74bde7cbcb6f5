"""How well the built-in recipes' trainers learn, and how fast.

learning: `hortus train RECIPE seed=S`, judged beside random:// and fake:// on the recipe's eval suite.
speed: steps a second beside the same PPO on CartPole, the environment's share of the time, and memory.

The exit code is 1 if a learning target is missed. Speed is only reported: use an idle machine for it.
"""

import argparse
import asyncio
import json
import resource
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from contracts.spec import Limits, RunSpec, with_policy
from hortus.policies.trained.model import TrainedModel
from hortus.policies.trained.spaces import spaces_of
from hortus.recipes import TrainerConfig
from hortus.spec.pin import pin
from hortus.studies.statistics import ci95
from hortus.train.episode import Episode
from hortus.verbs.episodic import series_of
from workers.engine.observe import completed, observe
from workers.engine.projection import Projection
from workers.engine.rules import Rules

RECIPES = ("navigation", "arena")
LEAST_GAP_CLOSED = 0.8


def trainer_of(recipe: str) -> TrainerConfig:
    return import_module(f"hortus.recipes.builtin.{recipe}").trainer()


def learning(recipes: list[str], seeds: list[int], episodes: int, folder: Path) -> bool:
    print(
        "| recipe | policy | steps | mean reward | 95% interval | gap closed | target |\n" + "|---" * 7 + "|"
    )
    all_met = True
    for recipe in recipes:
        chance, fake = (rewards(recipe, uri, episodes, folder) for uri in ("random://", "fake://"))
        print_row(recipe, "`random://`", "", *told(chance), "", "")
        print_row(recipe, "`fake://`", "", *told(fake), "", "")
        for seed in seeds:
            trained = train(recipe, seed, folder)
            own = rewards(recipe, f"run://{trained['run']}", episodes, folder)
            closed = (fmean(own) - fmean(chance)) / (fmean(fake) - fmean(chance))
            met = closed >= LEAST_GAP_CLOSED if recipe == "navigation" else ci95(own)[0] > ci95(chance)[1]
            verdict = "met" if met else "MISSED"
            print_row(
                recipe, f"seed {seed}", f"{trained['timesteps']:,}", *told(own), f"{closed:.0%}", verdict
            )
            all_met &= met
    return all_met


def train(recipe: str, seed: int, folder: Path) -> dict[str, Any]:
    words = ["train", recipe, f"run={recipe}.{seed}", f"seed={seed}", "evaluation.simulations.num_episodes=1"]
    command = [sys.executable, "-m", "hortus", *words, "--json", "--data-dir", str(folder), "--redis-url", ""]
    return json.loads(subprocess.check_output(command))


def rewards(recipe: str, uri: str, episodes: int, folder: Path) -> list[float]:
    """The rewards that `hortus sim RECIPE suite=eval episodes=N` gives, without the time that the bus takes."""
    suite = series_of(trainer_of(recipe).evaluation.simulations, episodes)
    each = (asyncio.run(play(with_policy(one.spec, uri), one.first_seed, episodes, folder)) for one in suite)
    return [reward for some in each for reward in some]


async def play(run: RunSpec, first_seed: int, episodes: int, folder: Path) -> list[float]:
    pinned, rules = pin(run, Limits(), data_dir=folder), Rules(run.world)
    spec = pinned.spec
    policy, spaces = pinned.load(spec, spec.policies[0]), spaces_of(Projection("", spec, rules))
    world = [rules.world] if isinstance(policy, TrainedModel) else []
    choices = [(choice.action, choice.arguments) for choice in spaces.choices]
    stay = choices.index(("move", {"dx": 0, "dy": 0}))  # FakeModel waits when it is hemmed in.
    earned = []
    for seed in range(first_seed, first_seed + episodes):
        episode = Episode(spec, rules, spaces, seed)
        while not episode.projection.is_over:
            picks = {}
            for actor_id in episode.projection.agents:
                seen = completed(observe(episode.projection, actor_id), spec)
                seen = msgspec.structs.replace(seen, view=msgspec.json.decode(seen.view))
                made = await policy.decide(seen, *world)
                picks[actor_id] = (
                    stay if made.action == "wait" else choices.index((made.action, made.arguments))
                )
            episode.step(picks)
        earned.append(float(episode.earned.mean()))
    return earned


def speed(recipes: list[str], steps: int) -> None:
    from stable_baselines3.common.env_util import make_vec_env

    from hortus.train.learner import Learner, ppo

    print(
        "| environment | steps a second | its share of the time | peak MB, a tenth in | at the end |\n"
        + "|---" * 5
        + "|"
    )
    for recipe in recipes:
        config = trainer_of(recipe)
        run = config.curriculum[-1].run_spec()
        spec, rules = pin(run, Limits()).spec, Rules(run.world)
        learner = Learner(spec, rules, spaces_of(Projection("", spec, rules)), config.ppo, seed=0, start=None)
        began, peaks = time.perf_counter(), []
        for end in (steps / 10, steps):
            while learner.timesteps < end:
                learner.update(learner.timesteps / steps)
            peaks.append(f"{peak_mb():.0f}")
        seconds = time.perf_counter() - began
        print_row(
            recipe,
            f"{learner.timesteps / seconds:,.0f}",
            f"{learner.environment.seconds / seconds:.0%}",
            *peaks,
        )
    model = ppo(make_vec_env("CartPole-v1", config.ppo.learners), config.ppo, seed=0)
    began = time.perf_counter()
    model.learn(steps)
    print_row("CartPole", f"{model.num_timesteps / (time.perf_counter() - began):,.0f}", "", "", "")


def peak_mb() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def told(values: list[float]) -> tuple[str, str]:
    low, high = ci95(values)
    return f"{fmean(values):.2f}", f"{low:.2f} to {high:.2f}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=("learning", "speed"))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=50, help="of each eval simulation (%(default)s)")
    parser.add_argument("--steps", type=int, default=500_000, help="of each speed trial (%(default)s)")
    options, all_met = parser.parse_args(), True
    if options.only != "speed":
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            all_met = learning(options.recipes, options.seeds, options.episodes, Path(folder))
        print()
    if options.only != "learning":
        speed(options.recipes, options.steps)
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
