"""Calling into a user's recipe or verb file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from contracts.errors import InvalidInput
from workers.usercode.loader import import_file
from workers.usercode.origins import where


def import_from_project(file: Path) -> ModuleType:
    """The file may import from the working directory too, which goes last so that it hides nothing."""
    if (project := str(Path.cwd())) not in sys.path:
        sys.path.append(project)
    return import_file(file)


@contextmanager
def users_code(code: str, what_failed: str) -> Iterator[None]:
    """Report a failure by its file and line, and keep prints out of the way of `--json`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InvalidInput(code, f"{what_failed}: {where(error)}") from error
