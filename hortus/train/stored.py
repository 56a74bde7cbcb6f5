"""What a training stores in its run's spec."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Self

from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.stored_spec import StoredSpec
from hortus.policies.trained import checkpoints, paths
from hortus.policies.trained.checkpoints import Checkpoint
from hortus.runs.driver import Driver
from hortus.studies.schedule import Matchup, PackedSpec
from hortus.train.settings import PPOConfig


class Stage(Strict, frozen=True):
    name: str
    spec: PackedSpec


class TrainingSettings(Driver, frozen=True, kw_only=True):
    """A training's stored settings. The policy in each spec is a placeholder for the one being trained."""

    kind: ClassVar[str] = "train"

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
        return Path(self.folder, paths.CHECKPOINT)

    def latest(self, uid: str) -> Checkpoint | None:
        """Returns the checkpoint to resume from, ignoring one left by a removed run of the same name."""
        saved = checkpoints.load(self.file) if self.file.exists() else None
        return saved if saved and saved.description.origin.uid == uid else None

    def map_specs(self, change: Callable[[StoredSpec], StoredSpec]) -> Self:
        curriculum = tuple(replace(each, spec=each.spec.map(change)) for each in self.curriculum)
        evaluation = tuple(replace(each, spec=each.spec.map(change)) for each in self.evaluation)
        return replace(self, curriculum=curriculum, evaluation=evaluation)

    def artifact_folder(self) -> str:
        return self.folder

    def with_artifact_folder(self, folder: Path) -> Self:
        return replace(self, folder=str(folder))
