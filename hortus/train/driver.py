"""The driver of `hortus train`: the curriculum, stage by stage, and then the evaluation on the bus.

Only the checkpoint records how far training has come. The run's log gets one note when training is done,
and then one for each episode of the evaluation.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Annotated, Self

import msgspec
from msgspec.structs import replace

from bus.connection.store import Store
from contracts.encoding import Strict
from contracts.errors import InvalidInput
from hortus.extras import is_installed
from hortus.policies.trained import wandb_client
from hortus.policies.trained.model import TrainedModel
from hortus.runs.driver import DriverContext, Report, notes
from hortus.runs.handle import Handle
from hortus.spec.code_refs import code_of
from hortus.studies import episodes, statistics
from hortus.studies.cells import read_cells
from hortus.studies.schedule import PackedSpec, Schedule
from hortus.train.stored import TrainingSettings

_TOTAL_KEYS = ("total_timesteps", "trainer.total_timesteps", "config.total_timesteps")


class Trained(Strict, frozen=True):
    """The note that is recorded when training is done."""

    timesteps: int
    policy: TrainedModel


class Training(TrainingSettings, frozen=True):
    def require_extras(self) -> None:
        if not all(map(is_installed, ("stable_baselines3", "tensorboard", "torch"))):
            raise InvalidInput("missing_extra", "Training needs an extra: pip install 'hortus[train]'")
        if self.wandb and (lack := wandb_client.what_is_lacking(offline_will_do=True)):
            raise InvalidInput("missing_extra", f"wandb=true cannot be honoured. {lack}")

    def drive(self, context: DriverContext) -> None:
        trained = self._trained(context.store, context.run.uid)
        if trained is None:
            self.require_extras()
            from hortus.train.curriculum import follow  # torch takes seconds to import.

            trained = Trained(follow(self, context), self._pinned_policy(context))
            context.note(self._key, "trained", trained)
        cells = read_cells(context.store, context.run, self._schedule(trained).episodes())
        if not all(cell.result for cell in cells):
            episodes.play(context, self._schedule(self._with_local_checkpoint(trained, context)))

    def with_settings(self, settings: Mapping[str, str], run: Handle) -> Self:
        training = self
        for key, text in settings.items():
            if key not in _TOTAL_KEYS:
                raise InvalidInput(
                    "unknown_key",
                    f"{run.name} takes only total_timesteps, not {key}. For other settings, train under another name.",
                )
            training = replace(training, total_timesteps=_total(text))
        return training

    def report(self, run: Handle) -> Report:
        trained = self._trained(run.store, run.uid)
        if trained is None:
            saved = None
            with suppress(InvalidInput):  # The next resume reports a damaged checkpoint.
                saved = self.latest(run.uid)
            timesteps = saved.description.origin.timesteps if saved else 0
            checkpoint = self.file.as_posix() if saved else None
            text = f"{run.name} has a checkpoint of {timesteps:,} of its {self.total_timesteps:,} steps."
            return Report({"timesteps": timesteps, "checkpoint": checkpoint, "mean_reward": None}, text)
        judged = statistics.report(run.store, run.header(), self._schedule(trained))
        rewards = [each.reward for each in judged.fields["episodes"] if each.reward is not None]
        mean = fmean(rewards) if rewards else None
        fields = {"timesteps": trained.timesteps, "checkpoint": self.file.as_posix(), "mean_reward": mean}
        text = (
            f"{judged.text}\n\nTrained for {trained.timesteps:,} steps. The policy is run://{run.name}\n"
            f"Its checkpoint and its TensorBoard curves are in {self.folder}"
        )
        return Report(judged.fields | fields, text, judged.succeeded)

    @property
    def _key(self) -> str:
        return f"t{self.total_timesteps}"

    def _trained(self, store: Store, uid: str) -> Trained | None:
        return msgspec.convert(notes(store, uid, [self._key]).get(self._key), Trained | None)

    def _pinned_policy(self, context: DriverContext) -> TrainedModel:
        return TrainedModel(f"file://{self.file}").pinned(context.location.data_dir)

    def _with_local_checkpoint(self, trained: Trained, context: DriverContext) -> Trained:
        """Returns `trained` with a checkpoint that exists here. After an import, its file is on another machine."""
        if Path(trained.policy.file).exists():
            return trained
        if self.file.exists() and (policy := self._pinned_policy(context)).sha256 == trained.policy.sha256:
            return replace(trained, policy=policy)
        raise InvalidInput(
            "checkpoint_missing",
            f"{context.run.name} has learned, and its evaluation needs the checkpoint that it ended with. "
            f"Copy that to {self.file}, and resume it.",
        )

    def _schedule(self, trained: Trained) -> Schedule:
        policies = (code_of(trained.policy),)
        matchups = [
            replace(each, spec=PackedSpec.of(replace(each.spec.unpacked(), policies=policies)))
            for each in self.evaluation
        ]
        return Schedule(matchups, f"t{trained.timesteps}.e")


def _total(text: str) -> int:
    try:
        return msgspec.convert(  # type: ignore[no-any-return]
            float(text), Annotated[int, msgspec.Meta(ge=1, le=10**12)], strict=False
        )
    except (ValueError, msgspec.ValidationError):
        raise InvalidInput(
            "bad_value", f"total_timesteps cannot be {text!r}. Give a whole number, such as 1_000_000."
        ) from None
