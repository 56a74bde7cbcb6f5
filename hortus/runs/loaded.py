"""An archive that is open for reading. It is copied into a store in memory, so that every reader works on it."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import NoReturn

from bus import archive_file
from bus.connection.in_memory import fake_store
from contracts.errors import InvalidInput
from contracts.log import Metric
from contracts.messages import WorldEvent
from hortus.runs.archive import copy_in
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.state_reader import StateReader


class _NoWorkers:
    def __init__(self, path: Path) -> None:
        self.store, self._path = fake_store(), path

    def resume(self, uid: str, options: ResumeOptions) -> NoReturn:
        raise _read_only(self._path)


class Loaded(Handle):
    def __init__(self, path: Path, *, accept_code: bool) -> None:
        self._path, self._accept_code, backend = path, accept_code, _NoWorkers(path)
        with archive_file.opened(path) as archive:
            # A run of format 1 can import its code only from files.
            folder = Path(tempfile.mkdtemp(prefix="hortus-")).resolve()
            weakref.finalize(backend, shutil.rmtree, folder, ignore_errors=True)
            name = archive.contents.header.name
            found = copy_in(lambda: backend.store, archive, name, data_dir=folder, accept_code=accept_code)
            self._metrics = {uid: list(each) for uid, each in found.items() if each is not None}
        super().__init__(backend, next(iter(found)), stored_code=True)

    @property
    def carried_metrics(self) -> list[Metric] | None:
        return self._metrics.get(self.uid)

    def writable(self) -> NoReturn:
        raise _read_only(self._path)

    def reader(self) -> StateReader:
        if self._accept_code:
            return super().reader()
        lacking = "neither a state nor metrics" if self.carried_metrics is None else "no state"
        raise InvalidInput(
            "code_changed",
            f"{self._path} holds {lacking}, and working that out runs the code that it names. "
            f"If you trust it, say so with hortus.load({str(self._path)!r}, accept_code=True).",
        )

    def events(self, *, after: str | None = None, follow: bool = False) -> Iterator[WorldEvent]:
        return super().events(after=after)  # No more will come.


def _read_only(path: Path) -> InvalidInput:
    return InvalidInput(
        "read_only",
        f"This run was loaded from {path}, and can only be read. To change it or play on, add it to a data "
        f"directory with `hortus import {quote(str(path))}`, and open it with hortus.open.",
    )
