"""Imports a user's recipe or verb file, and reports the errors that its code raises."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from contracts.errors import InvalidInput
from workers.usercode.loader import import_file
from workers.usercode.origins import where


def import_from_project(file: Path) -> ModuleType:
    """Imports a file. The working directory is added to the end of `sys.path`, where it shadows nothing."""
    if (project := str(Path.cwd())) not in sys.path:
        sys.path.append(project)
    return import_file(file)


@contextmanager
def users_code(code: str, what_failed: str) -> Iterator[None]:
    """Reports an error with its file and line. Prints go to standard error, to keep --json output clean."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InvalidInput(code, f"{what_failed}: {where(error)}") from error
