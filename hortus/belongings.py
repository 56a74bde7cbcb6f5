"""What belongs to a run and is stored apart from it: a set's episodes, and checkpoints.

They are found by name and from the stored spec, so that none of the run's code is loaded.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from bus.header import Header
from contracts.pinned import PinnedSpec
from hortus import nesting
from hortus.policies.trained import TrainedModel
from hortus.simulating.episodes import name_prefix
from hortus.train import files


def episodes(run: Header, names: Iterable[str]) -> list[str]:
    """A fork of an episode is not one, although the name that is made up for it begins alike."""
    if not run.driver:
        return []
    pattern = re.compile(rf"{re.escape(name_prefix(run))}(t\d+\.)?e\d+")
    return sorted(filter(pattern.fullmatch, names))


def training_folder(spec: PinnedSpec) -> str | None:
    config = spec.driver and spec.driver.config
    return str(config["folder"]) if isinstance(config, dict) and "folder" in config else None


def with_own_folder(spec: PinnedSpec, data_dir: Path, name: str) -> PinnedSpec:
    """The copy of a training must not write over the checkpoint of its original."""
    if spec.driver is None or training_folder(spec) is None:
        return spec
    config = spec.driver.config | {"folder": str(files.training_folder(data_dir, name))}
    return replace(spec, driver=replace(spec.driver, config=config))


def played_checkpoints(spec: PinnedSpec) -> list[str]:
    policies = (policy for each in nesting.specs(spec) for policy in each.policies)
    trained = (policy.config for policy in policies if policy.module == TrainedModel.__module__)
    return sorted(
        {str(config["file"]) for config in trained if isinstance(config, dict) and "file" in config}
    )
