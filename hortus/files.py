"""Naming and writing the files that runs leave in the data directory."""

import re
from hashlib import sha256
from pathlib import Path

from bus.whole_file import whole_file


def file_name(run: str) -> str:
    """A run's name as a safe file name. The hash tells apart names that differ in case or punctuation."""
    label = re.sub(r"[^A-Za-z0-9_]+", "-", run).strip("-")[:40] or "run"
    return f"{label}-{sha256(run.encode(errors='replace')).hexdigest()[:8]}"


def write_whole(file: Path, data: bytes) -> None:
    """Whoever reads `file`, even after a crash, finds all of the old bytes or all of the new."""
    with whole_file(file, make_folder=True) as draft:
        draft.write(data)
