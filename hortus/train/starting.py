"""From a TrainerConfig to a training that is started, or that goes on if it exists."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from msgspec.structs import asdict, replace

from bus import runs
from bus.location import Location
from contracts.errors import InvalidInput
from contracts.spec import Limits
from hortus import pinning
from hortus.checking import users_mistakes
from hortus.cli import playing
from hortus.handle import Handle, made_up_name
from hortus.policies import RandomModel
from hortus.recipes import SimulationConfig, SystemConfig, TrainerConfig
from hortus.recipes.episodic import series_of, with_policy
from hortus.recipes.matchups import Policy, matchups
from hortus.simulating.plan import Matchup, Packed
from hortus.sites import Server
from hortus.train import files
from hortus.train.driver import Stage, Training
from hortus.train.spaces import Spaces, spaces_of
from hortus.watching import Serving
from workers import code
from workers.engine.projection import Projection
from workers.projecting import rules_of

_EPISODES_IF_NO_EVALUATION = 10


def train(config: TrainerConfig, system: SystemConfig, *, name: str | None, seed: int, wandb: bool) -> int:
    name = made_up_name(f"{system.recipe}-train") if name is None else name
    runs.require_valid_name(name)
    location = Location(system.data_dir, system.redis_url)
    serving = Serving(system.workers, system.pool, system.detach, driver=Training.kind)
    training = planned(config, name, location.data_dir, seed=seed, wandb=wandb)
    training.require_extras()
    spec, server = pinning.pin_driven(Training.kind, training), Server(location)

    def go(serving: Serving) -> None:
        if uid := runs.find(server.store, name):
            run = Handle(server, uid)
            _require_same(run, training)
            run.resume(serving, spec=spec)
        else:
            server.start(name, spec, Limits(), serving)

    return playing.serve(server, name, serving, code.load, go, as_json=system.as_json)


def planned(config: TrainerConfig, name: str, data_dir: Path, *, seed: int, wandb: bool) -> Training:
    if not config.curriculum:
        raise InvalidInput("untrainable", "The trainer's curriculum is empty. Put a SimulationConfig in it.")
    judges = config.evaluation.simulations or [
        config.curriculum[-1].model_copy(update={"num_episodes": _EPISODES_IF_NO_EVALUATION})
    ]
    curriculum = tuple(map(_stage, config.curriculum))
    evaluation = matchups(
        list(series_of(judges)), [Policy(f"run://{name}", RandomModel())], Limits(), data_dir
    )
    _require_one_policy_fits([*curriculum, *(Stage(each.simulation, each.spec) for each in evaluation)])
    return Training(
        curriculum=curriculum,
        evaluation=evaluation,
        total_timesteps=config.total_timesteps,
        ppo=config.ppo,
        seed=seed,
        checkpoint_every_s=config.checkpoint_every_s,
        wandb=wandb,
        folder=str(files.training_folder(data_dir, name)),
    )


def _stage(simulation: SimulationConfig) -> Stage:
    spec = with_policy(simulation.run_spec(), RandomModel())
    return Stage(simulation.name, Packed.of(pinning.pin(spec, Limits()).spec))


def _require_one_policy_fits(stages: list[Stage]) -> None:
    """Found out now, and not when the last stage begins, hours from now."""
    spaces: Spaces | None = None
    for stage in stages:
        spec = stage.spec.unpacked()
        with users_mistakes(f"{stage.name} cannot be learned."):
            beginning = Projection("", spec, rules_of(spec, code.load))
            spaces = spaces or spaces_of(beginning)
            spaces.require_fit(
                beginning, f"{stage.name} needs another policy than {stages[0].name}, whose policy"
            )
        if spec.max_ticks is None and not beginning.rules.overrides("done"):
            raise InvalidInput("untrainable", f"An episode of {stage.name} never ends. Give it max_ticks.")


def _require_same(run: Handle, wanted: Training) -> None:
    stored = run.driver()
    if not isinstance(stored, Training):
        raise runs.name_in_use(run.name)
    was, now = _essentials(stored), _essentials(wanted)
    if differing := [field for field in was if was[field] != now[field]]:
        raise InvalidInput(
            "spec_differs",
            f"The training {run.name} exists, with another {' and '.join(differing)}. Go on with it as it is, with "
            f"`hortus resume {quote(run.name)}` (and --accept-code if its world's file has changed), "
            "or choose another name.",
        )


def _essentials(training: Training) -> dict[str, object]:
    """What may not change. The import path may, as it depends on how the command was started."""

    def opened(parts: Sequence[Stage | Matchup]) -> list[dict[str, object]]:
        return [asdict(each) | {"spec": replace(each.spec.unpacked(), import_path=())} for each in parts]

    return {
        "curriculum": opened(training.curriculum),
        "evaluation": opened(training.evaluation),
        "ppo": training.ppo,
        "seed": training.seed,
    }
