"""A run's files in the data directory: its log lines, and the last words of a worker that it killed."""

import re
from pathlib import Path
from typing import BinaryIO, Literal

from bus.header import Header

Kind = Literal["jsonl", "crash"]


class RunFiles:
    def __init__(self, data_dir: Path, run: Header) -> None:
        label = re.sub(r"[^A-Za-z0-9_]+", "-", run.name).strip("-")[:40] or "run"
        self._stem = f"{data_dir}/logs/{label}-{run.uid}"

    def path(self, kind: Kind) -> Path:
        return Path(f"{self._stem}.{kind}")

    def open(self, kind: Kind) -> BinaryIO:
        path = self.path(kind)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab", buffering=0)

    def remove(self) -> None:
        self.path("jsonl").unlink(missing_ok=True)
        self.path("crash").unlink(missing_ok=True)
