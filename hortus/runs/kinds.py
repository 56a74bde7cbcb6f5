"""The kinds of run, so that the code which serves, resumes and removes runs need not import any feature."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from contracts.routes import WORLD_ROLES
from hortus.files import file_name
from hortus.policies.trained.paths import training_folder


class Kind(NamedTuple):
    """What sets one kind of run apart.

    driver: the `Driver` class that resumes, reports and exports such a run. A run of agents has none.
    roles: the workers that it needs.
    has_episodes: whether it starts other runs, which belong to it.
    folder: where it keeps its files, from the data directory and its name.
    """

    driver: str | None = None
    roles: tuple[str, ...] = WORLD_ROLES
    has_episodes: bool = False
    folder: Callable[[Path, str], Path] | None = None


def solve_folder(data_dir: Path, run: str) -> Path:
    return data_dir / "solves" / file_name(run)


KINDS = {
    "play": Kind(),
    "sim": Kind("hortus.studies.driver:Sim", has_episodes=True),
    "solve": Kind("hortus.optimize.solve.driver:Solve", roles=("executor",), folder=solve_folder),
    "train": Kind("hortus.train.driver:Training", has_episodes=True, folder=training_folder),
}


def kind_named(name: str) -> Kind:
    """A kind that a newer Hortus wrote can still be listed, read and removed."""
    return KINDS.get(name, KINDS["play"])
