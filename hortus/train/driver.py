"""The driver of `hortus train`: the curriculum, stage by stage, and then the evaluation on the bus.

How far a training has come is in its checkpoint alone. Its log gets a note when the learning is done,
and then one for each episode of the evaluation.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Annotated, ClassVar

import msgspec
from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from hortus import naming
from hortus.driving import Report, Session, notes
from hortus.handle import Handle
from hortus.policies.trained import TrainedModel
from hortus.simulating import episodes, summary
from hortus.simulating.plan import Matchup, Packed, Plan
from hortus.train import checkpoints, files, tracking
from hortus.train.checkpoints import Checkpoint
from hortus.train.extras import is_installed
from hortus.train.settings import PPOConfig
from workers.supervisor import ROLES

_TOTAL_KEYS = ("total_timesteps", "trainer.total_timesteps", "config.total_timesteps")


class Stage(Strict, frozen=True):
    name: str
    spec: Packed


class Trained(Strict, frozen=True):
    """The note that ends the learning."""

    timesteps: int
    policy: TrainedModel


class Training(Strict, frozen=True, kw_only=True):
    """Until there is a trained policy, the one policy of each spec here only holds its place."""

    kind: ClassVar[str] = "train"
    roles: ClassVar[tuple[str, ...]] = ROLES

    curriculum: tuple[Stage, ...]
    evaluation: tuple[Matchup, ...]
    total_timesteps: int
    ppo: PPOConfig
    seed: int
    checkpoint_every_s: float
    wandb: bool
    folder: str

    @property
    def file(self) -> Path:
        return Path(self.folder, files.CHECKPOINT)

    def require_extras(self) -> None:
        if not all(map(is_installed, ("stable_baselines3", "tensorboard", "torch"))):
            raise InvalidInput("missing_extra", "Training needs an extra: pip install 'hortus[train]'")
        if self.wandb and (lack := tracking.what_is_lacking(offline_will_do=True)):
            raise InvalidInput("missing_extra", f"wandb=true cannot be honoured. {lack}")

    def drive(self, session: Session) -> None:
        trained = self._trained(notes(session.store, session.run.uid, [self._key]))
        if trained is None:
            self.require_extras()
            from hortus.train.curriculum import follow  # torch takes seconds to import.

            timesteps = follow(self, session)
            policy = TrainedModel(f"file://{self.file}").pinned(session.location.data_dir)
            trained = Trained(timesteps, policy)
            session.note(self._key, "trained", trained)
        plan = self._plan(trained)
        if len(episodes.results(session.store, session.run.uid, plan)) < len(list(plan.fixtures())):
            episodes.play(session, self._plan(self._at_hand(trained, session)))

    def changed(self, settings: Mapping[str, str], run: Handle) -> "Training":
        training = self
        for key, text in settings.items():
            if key in _TOTAL_KEYS:
                training = replace(training, total_timesteps=_total(text))
            elif key == "accept_code":
                limits = run.header().limits
                training = replace(
                    training,
                    curriculum=tuple(
                        replace(each, spec=each.spec.repinned(limits)) for each in self.curriculum
                    ),
                    evaluation=tuple(
                        replace(each, spec=each.spec.repinned(limits)) for each in self.evaluation
                    ),
                )
            else:
                raise InvalidInput(
                    "unknown_key",
                    f"{run.name} takes only total_timesteps, not {key}. For other settings, train under another name.",
                )
        return training

    def report(self, run: Handle) -> Report:
        trained = self._trained(notes(run.store, run.uid, [self._key]))
        if trained is None:
            saved = None
            with suppress(InvalidInput):  # Resuming says what is wrong with it.
                saved = self.latest(run.uid)
            timesteps = saved.description.origin.timesteps if saved else 0
            return Report(
                {
                    "timesteps": timesteps,
                    "checkpoint": self.file.as_posix() if saved else None,
                    "mean_reward": None,
                },
                f"{run.name} has a checkpoint of {timesteps:,} of its {self.total_timesteps:,} steps.",
            )
        judged = summary.report(run.store, run.header(), self._plan(trained))
        rewards = [each.reward for each in judged.fields["episodes"] if each.reward is not None]
        fields = {
            "timesteps": trained.timesteps,
            "checkpoint": self.file.as_posix(),
            "mean_reward": fmean(rewards) if rewards else None,
        }
        text = (
            f"{judged.text}\n\nTrained for {trained.timesteps:,} steps. The policy is run://{run.name}\n"
            f"Its checkpoint and its TensorBoard curves are in {self.folder}"
        )
        return Report(judged.fields | fields, text, judged.succeeded)

    def latest(self, uid: str) -> Checkpoint | None:
        """The checkpoint to go on from. One that a removed run of the same name left does not count."""
        saved = checkpoints.load(self.file) if self.file.exists() else None
        return saved if saved and saved.description.origin.uid == uid else None

    @property
    def _key(self) -> str:
        return f"t{self.total_timesteps}"

    def _trained(self, noted: Mapping[str, object]) -> Trained | None:
        return msgspec.convert(noted.get(self._key), Trained | None)

    def _at_hand(self, trained: Trained, session: Session) -> Trained:
        """After an import, the copy that the note names is in another data directory."""
        if Path(trained.policy.file).exists():
            return trained
        if self.file.exists():
            policy = TrainedModel(f"file://{self.file}").pinned(session.location.data_dir)
            if policy.sha256 == trained.policy.sha256:
                return replace(trained, policy=policy)
        raise InvalidInput(
            "checkpoint_missing",
            f"{session.run.name} has learned, and its evaluation needs the checkpoint that it ended with. "
            f"Copy that to {self.file}, and resume it.",
        )

    def _plan(self, trained: Trained) -> Plan:
        policies = (naming.code_of(trained.policy, portable=True),)
        matchups = [
            replace(each, spec=Packed.of(replace(each.spec.unpacked(), policies=policies)))
            for each in self.evaluation
        ]
        return Plan(matchups, f"t{trained.timesteps}.e")


def _total(text: str) -> int:
    try:
        return msgspec.convert(  # type: ignore[no-any-return]
            float(text), Annotated[int, msgspec.Meta(ge=1, le=10**12)], strict=False
        )
    except (ValueError, msgspec.ValidationError):
        raise InvalidInput(
            "bad_value", f"total_timesteps cannot be {text!r}. Give a whole number, such as 1_000_000."
        ) from None
