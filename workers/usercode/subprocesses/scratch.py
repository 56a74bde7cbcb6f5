"""Copies the user's files into a child's working directory. Relative paths then work, and outputs stay apart."""

import os
import shutil
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_COPIES = 500
_MOST_COPIED_BYTES = 20_000_000
_MOST_ENTRIES_PER_FOLDER = 5000


def copy_files(scratch: Path, folders: Iterable[Path]) -> None:
    """Copies the folders' contents, top level first. Anything beyond the limits is symlinked instead."""
    copies, room = _MOST_COPIES, _MOST_COPIED_BYTES
    waiting = deque((folder, scratch) for folder in dict.fromkeys(folders))
    while waiting:
        folder, into = waiting.popleft()
        for original in _entries(folder):
            copy = into / original.name
            with suppress(OSError):  # The user's code could not read such a file anyway.
                if os.path.lexists(copy) or scratch.is_relative_to(original):
                    continue
                if copies > 0 and original.is_file() and (size := original.stat().st_size) <= room:
                    copies, room = copies - 1, room - size
                    shutil.copy2(original, copy)
                elif copies > 0 and original.is_dir() and not (original / "pyvenv.cfg").exists():
                    copies -= 1
                    copy.mkdir()
                    waiting.append((original, copy))
                else:
                    copy.symlink_to(original)


def _entries(folder: Path) -> list[Path]:
    try:
        found = islice(folder.iterdir(), _MOST_ENTRIES_PER_FOLDER)
        return sorted(entry for entry in found if not entry.name.startswith((".", "__pycache__")))
    except OSError:
        return []
