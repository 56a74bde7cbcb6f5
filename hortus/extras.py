"""Whether an extra's package is there, found out without the seconds that importing it takes."""

from importlib.util import find_spec


def is_installed(package: str) -> bool:
    """A project's own folder named `wandb` or `tensorboard` is found too, but has no origin."""
    found = find_spec(package)
    return bool(found and found.origin)
