"""Whether a file is Hortus's, a library's or the user's, and so which line of an error is worth showing."""

import re
import sys
import sysconfig
import traceback
from pathlib import Path

_HOME = Path(__file__).resolve().parents[2]
_OURS = tuple(f"{_HOME / package}/" for package in ("bus", "contracts", "hortus", "workers"))
_STANDARD = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib"))
# By name, since tools that layer environments put more of them on the path than `site` knows of.
_INSTALLED = re.compile(r"/(site|dist)-packages/")


def is_runtime(file: str) -> bool:
    """Whether `file` is part of Hortus or of Python."""
    return file.startswith((*_OURS, "<frozen")) or (
        file.startswith(_STANDARD) and not _INSTALLED.search(file)
    )


def is_users(file: str) -> bool:
    """Whether `file` is neither part of the runtime nor of an installed package."""
    return not is_runtime(file) and not _INSTALLED.search(file)


def where(error: BaseException) -> str:
    """An error in one line, with the innermost place in the user's own code."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    return f"{place}{type(error).__name__}: {error}"


def is_users_module(name: str | None) -> bool:
    """Whether a module that has been imported is the user's own. A notebook is, although it has no file."""
    file = getattr(sys.modules.get(name or ""), "__dict__", {}).get("__file__")
    return is_users(file) if isinstance(file, str) else name == "__main__"
