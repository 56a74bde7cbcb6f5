"""The Weights & Biases client, which uploads a training's curves and checkpoint, and downloads for `wandb://`.

W&B's own variables configure it: WANDB_API_KEY, WANDB_ENTITY, WANDB_PROJECT and WANDB_MODE.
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
    """Returns what the user must do to set up W&B, or None if it is ready. It contacts no server."""
    if not is_installed("wandb"):
        return "W&B needs an extra: pip install 'hortus[wandb]'"
    if (mode := os.environ.get("WANDB_MODE")) in ("offline", "dryrun", "disabled"):
        return None if offline_will_do else f"WANDB_MODE is {mode}. Unset it."
    return None if _has_key() else "W&B has no key. Run `wandb login`, or set WANDB_API_KEY."


@contextmanager
def tracked(name: str, uid: str, folder: Path, config: dict[str, object]) -> Iterator["Run"]:
    """Yields the W&B run for a training, and uploads the latest checkpoint however the training ends."""
    import wandb

    project, settings = _project(), wandb.Settings(silent=True, console="off")
    with _explain_errors(f"W&B cannot log {name}"):
        run = wandb.init(
            project=project, name=name, id=uid, resume="allow", dir=folder, config=config, settings=settings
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
    """Returns the checkpoint of the project's newest run with that name."""
    import wandb

    with _explain_errors(f"wandb://run/{name} cannot be fetched"), TemporaryDirectory() as folder:
        runs = wandb.Api(timeout=_TIMEOUT_S).runs(_project(), {"display_name": name}, order="-created_at")
        if (run := next(iter(runs), None)) is None:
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
def _explain_errors(what_failed: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # The client raises its own errors, those of `requests`, and ValueError.
        raise InvalidInput(
            "wandb_failed",
            f"{what_failed}: {str(error).rstrip('.')}. Check WANDB_PROJECT, WANDB_ENTITY and `wandb login`. "
            "For a training made here, run://NAME needs none of them.",
        ) from None
