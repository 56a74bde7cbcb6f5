"""Weights & Biases: a training's curves and checkpoint go there when asked, and `wandb://` fetches it.

The client's own variables say where: WANDB_API_KEY, WANDB_ENTITY, WANDB_PROJECT, WANDB_MODE.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from netrc import NetrcParseError, netrc
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from contracts.errors import InvalidInput
from hortus.extras import is_installed
from hortus.policies.trained.paths import CHECKPOINT

if TYPE_CHECKING:
    from wandb import Run

_TIMEOUT_S = 30


def what_is_lacking(*, offline_will_do: bool = False) -> str | None:
    """The remedy if W&B is not set up, and None if it is. It asks no server."""
    if not is_installed("wandb"):
        return "W&B needs an extra: pip install 'hortus[wandb]'"
    if (mode := os.environ.get("WANDB_MODE")) in ("offline", "dryrun", "disabled"):
        return None if offline_will_do else f"WANDB_MODE is {mode}. Unset it."
    return None if _has_key() else "W&B has no key. Run `wandb login`, or set WANDB_API_KEY."


@contextmanager
def tracked(name: str, uid: str, folder: Path, config: dict[str, object]) -> Iterator["Run"]:
    """The W&B run of a training. However that ends, its latest checkpoint goes up."""
    import wandb

    settings = wandb.Settings(silent=True, console="off")
    with _as_advice(f"W&B cannot log {name}"):
        run = wandb.init(
            project=_project(),
            name=name,
            id=uid,
            resume="allow",
            dir=folder,
            config=config,
            settings=settings,
        )
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        if (folder / CHECKPOINT).exists():
            run.save(folder / CHECKPOINT, base_path=folder, policy="now")
        run.finish(exit_code)


def download(name: str) -> bytes:
    """The checkpoint of the project's newest run of that name."""
    import wandb

    with _as_advice(f"wandb://run/{name} cannot be fetched"), TemporaryDirectory() as folder:
        runs = wandb.Api(timeout=_TIMEOUT_S).runs(_project(), {"display_name": name}, order="-created_at")
        run = next(iter(runs), None)
        if run is None:
            raise LookupError(f"the project {_project()} has no run of that name")
        run.file(CHECKPOINT).download(folder).close()
        return Path(folder, CHECKPOINT).read_bytes()


def _project() -> str:
    return os.environ.get("WANDB_PROJECT") or "hortus"


def _has_key() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    try:
        logins = netrc(os.environ.get("NETRC")).hosts  # Where `wandb login` keeps its key.
    except (OSError, NetrcParseError):
        return False
    import wandb

    server = urlsplit(os.environ.get("WANDB_BASE_URL") or wandb.Settings().base_url).netloc
    return any(host == server or "wandb" in host for host in logins)


@contextmanager
def _as_advice(what_failed: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # The client raises its own errors, those of `requests`, and ValueError.
        raise InvalidInput(
            "wandb_failed",
            f"{what_failed}: {str(error).rstrip('.')}. Check WANDB_PROJECT, WANDB_ENTITY and `wandb login`. "
            "For a training made here, run://NAME needs none of them.",
        ) from None
