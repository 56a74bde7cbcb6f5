"""The training loop. It runs the curriculum's stages in turn, and writes progress, curves and checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
from torch.utils.tensorboard.writer import SummaryWriter

from contracts.errors import InvalidInput
from hortus.policies.trained import wandb_client
from hortus.policies.trained.checkpoints import Checkpoint
from hortus.policies.trained.spaces import spaces_of
from hortus.runs.driver import DriverContext
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import user_errors
from hortus.train.learner import Learner
from hortus.train.stored import Stage, TrainingSettings
from workers.engine.projection import Projection
from workers.replay import rules_of
from workers.usercode import loader

Record = Callable[[dict[str, float], int], None]


def follow(training: TrainingSettings, context: DriverContext) -> int:
    """Trains from the latest checkpoint to the end, and returns the total number of steps."""
    run, total = context.run, training.total_timesteps
    saved = training.latest(run.uid)
    timesteps = saved.description.origin.timesteps if saved else 0
    if timesteps:
        context.watcher.note(f"{run.name} goes on from its checkpoint of {timesteps:,} steps.")
    elif training.file.exists():
        context.watcher.note(
            f"{training.file} is of a run with other ids, so {run.name} learns from the start and replaces it."
        )
    with _curves(training, context, timesteps) as record:
        for number, stage in enumerate(training.curriculum, 1):
            end = total * number / len(training.curriculum)
            if timesteps >= end:
                continue
            learner, save_at = _learner(training, stage, saved, context), 0.0
            while timesteps < end:
                context.check()
                with user_errors(f"Training in {stage.name} failed."):
                    figures = learner.update(timesteps / total)
                timesteps = learner.timesteps
                record(figures | {"curriculum/stage": number}, timesteps)
                context.watcher.status(
                    f"{run.name}: {timesteps:,} of {total:,} steps, {_progress(stage, figures)}"
                )
                if timesteps >= end or time.monotonic() >= save_at:
                    saved = learner.checkpoint(run.name, run.uid)
                    saved.save(training.file)
                    save_at = time.monotonic() + training.checkpoint_every_s
    return timesteps


def _learner(
    training: TrainingSettings, stage: Stage, saved: Checkpoint | None, context: DriverContext
) -> Learner:
    spec = context.with_code(stage.spec.unpacked())
    if changed := loader.changed_files(spec):
        raise InvalidInput(
            "code_changed",
            f"{', '.join(changed)} has changed since the training began. Restore it, or resume with --accept-code.",
        )
    with user_errors(f"{stage.name} cannot begin."):
        beginning = Projection("", spec, rules_of(spec, load_as_played))
        if saved:
            saved.description.spaces.require_fit(beginning, f"The checkpoint {training.file}")
        spaces = spaces_of(beginning)
    return Learner(spec, beginning.rules, spaces, training.ppo, training.seed, saved)


def _progress(stage: Stage, figures: dict[str, float]) -> str:
    text, reward = f"{figures['time/fps']:,.0f} a second, {stage.name}", figures.get("rollout/mean_reward")
    return text if reward is None else f"{text}, reward {reward:.2f}"


@contextmanager
def _curves(training: TrainingSettings, context: DriverContext, timesteps: int) -> Iterator[Record]:
    folder, run = Path(training.folder), context.run
    with ExitStack() as stack:
        # The purge hides what a killed training logged after its last checkpoint.
        board = SummaryWriter(str(folder / "tensorboard"), purge_step=timesteps + 1, flush_secs=5)
        stack.callback(board.close)
        config = msgspec.to_builtins(training.ppo) | {"seed": training.seed}
        tracker = None
        if training.wandb:
            tracker = stack.enter_context(wandb_client.tracked(run.name, run.uid, folder, config))

        def record(figures: dict[str, float], step: int) -> None:
            for name, value in figures.items():
                board.add_scalar(name, value, step)
            if tracker:
                tracker.log(figures, step)

        yield record
