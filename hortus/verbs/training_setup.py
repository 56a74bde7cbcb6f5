"""Builds a Training from a TrainerConfig, and starts it, or resumes it if it exists."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from msgspec import UNSET
from msgspec.structs import asdict, replace

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import InvalidInput
from contracts.spec import Limits, with_policy
from hortus.console.foreground import serve
from hortus.policies import RandomModel
from hortus.policies.trained import paths
from hortus.policies.trained.spaces import Spaces, spaces_of
from hortus.recipes import SimulationConfig, SystemConfig, TrainerConfig
from hortus.runs.consent import trusted_driver
from hortus.runs.handle import Handle, made_up_name
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.spec.loaders import load_as_played
from hortus.spec.pin import pin, pin_driven, with_driver
from hortus.spec.validate import user_errors
from hortus.studies.schedule import Matchup, PackedSpec
from hortus.train.driver import Training
from hortus.train.stored import Stage
from hortus.verbs.episodic import series_of
from hortus.verbs.matchups import Policy, matchups
from workers.engine.projection import Projection
from workers.replay import rules_of

_EPISODES_IF_NO_EVALUATION = 10


def train(config: TrainerConfig, system: SystemConfig, *, name: str | None, seed: int, wandb: bool) -> int:
    name = made_up_name(f"{system.recipe}-train") if name is None else name
    catalogue.require_valid_name(name)
    location = Location(system.data_dir, system.redis_url)
    options = ResumeOptions(system.workers, system.pool, system.detach, Training.kind)
    training = planned(config, name, location.data_dir, seed=seed, wandb=wandb)
    training.require_extras()
    spec, server = pin_driven(Training.kind, training), Server(location)

    def start_or_resume(options: ResumeOptions) -> None:
        if uid := catalogue.find(server.store, name):
            run = Handle(server, uid)
            stored = _require_same(run, training)
            same = replace(training, curriculum=stored.curriculum, evaluation=stored.evaluation)
            resume_run(run, options.but(spec=with_driver(run.spec(), same)))
        else:
            server.start(name, spec, Limits(), options)

    return serve(server, name, options, load_as_played, start_or_resume, as_json=system.as_json)


def planned(config: TrainerConfig, name: str, data_dir: Path, *, seed: int, wandb: bool) -> Training:
    if not config.curriculum:
        raise InvalidInput("untrainable", "The trainer's curriculum is empty. Put a SimulationConfig in it.")
    simulations = config.evaluation.simulations or [
        config.curriculum[-1].model_copy(update={"num_episodes": _EPISODES_IF_NO_EVALUATION})
    ]
    curriculum = tuple(map(_stage, config.curriculum))
    placeholder = Policy(f"run://{name}", RandomModel())
    evaluation = matchups(list(series_of(simulations)), [placeholder], Limits(), data_dir)
    _require_one_policy_fits([*curriculum, *(Stage(each.simulation, each.spec) for each in evaluation)])
    return Training(
        curriculum=curriculum,
        evaluation=evaluation,
        total_timesteps=config.total_timesteps,
        ppo=config.ppo,
        seed=seed,
        checkpoint_every_s=config.checkpoint_every_s,
        wandb=wandb,
        folder=str(paths.training_folder(data_dir, name)),
    )


def _stage(simulation: SimulationConfig) -> Stage:
    spec = with_policy(simulation.run_spec(), RandomModel())
    return Stage(simulation.name, PackedSpec.of(pin(spec, Limits()).spec))


def _require_one_policy_fits(stages: list[Stage]) -> None:
    """Checks now that one network fits every stage, rather than hours later when the last stage begins."""
    spaces: Spaces | None = None
    for stage in stages:
        spec = stage.spec.unpacked()
        with user_errors(f"{stage.name} cannot be learned."):
            beginning = Projection("", spec, rules_of(spec, load_as_played))
            spaces = spaces or spaces_of(beginning)
            subject = f"{stage.name} needs another policy than {stages[0].name}, whose policy"
            spaces.require_fit(beginning, subject)
        if spec.max_ticks is None and not beginning.rules.overrides("done"):
            raise InvalidInput("untrainable", f"An episode of {stage.name} never ends. Give it max_ticks.")


def _require_same(run: Handle, wanted: Training) -> Training:
    stored = trusted_driver(run)
    if not isinstance(stored, Training):
        raise catalogue.name_in_use(run.name)
    was, now = _essentials(stored), _essentials(wanted)
    if differing := [field for field in was if was[field] != now[field]]:
        raise InvalidInput(
            "spec_differs",
            f"The training {run.name} exists, with another {' and '.join(differing)}. Go on with it as it is, with "
            f"`hortus resume {quote(run.name)}` (and --accept-code if its world's file has changed), "
            "or choose another name.",
        )
    return stored


def _essentials(training: Training) -> dict[str, object]:
    """Returns what must not change on a resume. The training goes on with the code that it stored."""
    any_code = {"import_path": (), "schema_version": 1, "code": UNSET, "bundles": UNSET}

    def opened(parts: Sequence[Stage | Matchup]) -> list[dict[str, object]]:
        return [asdict(each) | {"spec": replace(each.spec.unpacked(), **any_code)} for each in parts]

    curriculum, evaluation = opened(training.curriculum), opened(training.evaluation)
    return {"curriculum": curriculum, "evaluation": evaluation, "ppo": training.ppo, "seed": training.seed}
