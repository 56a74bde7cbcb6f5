"""Fetches the checkpoint that a `file://`, `run://` or `wandb://` URI names."""

import logging
from contextlib import suppress
from pathlib import Path

from contracts.errors import InvalidInput, alternatives
from hortus.policies.trained import checkpoints, paths, wandb_client
from hortus.text import printable

_LOG = logging.getLogger(__name__)


def fetch(uri: str, data_dir: Path) -> bytes:
    scheme, _, rest = uri.partition("://")
    if scheme == "file" and rest:
        return _from_file(rest)
    if scheme == "run" and rest:
        return _from_run(rest, data_dir)
    if scheme == "wandb" and rest.startswith("run/") and (name := rest.removeprefix("run/")):
        return _from_wandb(name, data_dir)
    raise InvalidInput(
        "bad_policy_uri", f"{uri} names no checkpoint. Write run://NAME, file://PATH or wandb://run/NAME."
    )


def _from_file(text: str) -> bytes:
    path = Path(text)
    with suppress(OSError, RuntimeError):  # The read below reports any problem.
        path = path if path.exists() else path.expanduser()
        path = path / paths.CHECKPOINT if path.is_dir() else path
    return checkpoints.read_bytes(path)


def _from_run(name: str, data_dir: Path) -> bytes:
    if not (file := _local(name, data_dir)).exists():
        raise InvalidInput(
            "checkpoint_missing",
            f"No training named {name} has a checkpoint in {data_dir}. "
            f"{alternatives(name, _names(data_dir))} Make one with `hortus train RECIPE run=NAME`.",
        )
    return checkpoints.read_bytes(file)


def _from_wandb(name: str, data_dir: Path) -> bytes:
    if (lack := wandb_client.what_is_lacking()) is None:
        return wandb_client.download(name)
    if not _local(name, data_dir).exists():
        raise InvalidInput(
            "checkpoint_missing",
            f"wandb://run/{name} cannot be fetched, and no local training has that name. {lack}",
        )
    _LOG.warning("W&B is not set up, so the local run %s stands in for it.", printable(name))
    return _from_run(name, data_dir)


def _local(name: str, data_dir: Path) -> Path:
    return paths.training_folder(data_dir, name) / paths.CHECKPOINT


def _names(data_dir: Path) -> list[str]:
    names = []
    for file in paths.trained(data_dir):
        with suppress(InvalidInput):
            names.append(checkpoints.load(file).description.origin.run)
    return names
