"""Filling a child's working directory, so that relative paths can be read and children share no output file."""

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


def furnish(scratch: Path, folders: Iterable[Path]) -> None:
    """Copy what the folders hold, from the top down. What is over the limits is linked instead."""
    copies, room = _MOST_COPIES, _MOST_COPIED_BYTES
    waiting = deque((folder, scratch) for folder in dict.fromkeys(folders))
    while waiting:
        folder, into = waiting.popleft()
        for original in _entries(folder):
            copy = into / original.name
            with suppress(OSError):  # What cannot be read here could not be read there.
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
