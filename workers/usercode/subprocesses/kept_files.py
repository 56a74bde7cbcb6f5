"""Copies the files that a call has written out of the scratch directory.

What to keep is written down before the call, so that the supervisor can do the copying if the call crashes or hangs.
"""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

_ORDER = ".hortus-keep.json"


def before_call(scratch: Path, patterns: Sequence[str], folder: str) -> None:
    order = {"patterns": patterns, "folder": folder, "stamps": _stamps(scratch, patterns)}
    (scratch / _ORDER).write_text(json.dumps(order))


def after_call(scratch: Path) -> None:
    """Copies the matching files that are new or have changed since `before_call`, if that was called."""
    if not (scratch / _ORDER).exists():
        return
    order = json.loads((scratch / _ORDER).read_text())
    (scratch / _ORDER).unlink()
    for name, stamp in _stamps(scratch, order["patterns"]).items():
        if stamp != order["stamps"].get(name):
            copy = Path(order["folder"], name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(scratch / name, copy)


def _stamps(scratch: Path, patterns: Sequence[str]) -> dict[str, list[int]]:
    files = (file for pattern in patterns for file in scratch.glob(pattern) if file.name != _ORDER)
    stats = {str(file.relative_to(scratch)): file.stat() for file in files if file.is_file()}
    return {name: [stat.st_mtime_ns, stat.st_size] for name, stat in stats.items()}
