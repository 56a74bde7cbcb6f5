"""Calling into a user's recipe or verb file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from contracts.errors import InvalidInput
from workers.places import where


@contextmanager
def users_code(code: str, what_failed: str) -> Iterator[None]:
    """Report a failure by its file and line, and keep prints out of the way of `--json`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InvalidInput(code, f"{what_failed}: {where(error)}") from error
