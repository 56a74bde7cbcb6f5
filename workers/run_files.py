"""A run's files in the data directory: its log lines, and the stack of a worker that it crashed."""

import re
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Literal

from bus.storage.headers import Header

Kind = Literal["jsonl", "crash"]


class RunFiles:
    def __init__(self, data_dir: Path, run: Header) -> None:
        self._data_dir, self._run = data_dir, run

    def path(self, kind: Kind) -> Path:
        return _path(self._data_dir, self._run.name, self._run.uid, kind)

    def open(self, kind: Kind) -> BinaryIO:
        path = self.path(kind)
        try:
            return path.open("ab", buffering=0)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("ab", buffering=0)

    def remove(self) -> None:
        self.path("jsonl").unlink(missing_ok=True)
        self.path("crash").unlink(missing_ok=True)


@lru_cache(maxsize=1024)
def _path(data_dir: Path, name: str, uid: str, kind: Kind) -> Path:
    label = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:40] or "run"
    return data_dir / "logs" / f"{label}-{uid}.{kind}"
