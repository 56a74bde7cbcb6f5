"""The metrics of all a study's episodes, as columns. They are kept in a file, so that each log is folded once."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec import Struct

from bus.storage.specs import bundles_of
from contracts.errors import InvalidInput
from contracts.log import Metric
from hortus.files import write_whole
from hortus.runs.artifacts import metrics_file
from hortus.runs.consent import all_specs
from hortus.runs.handle import Handle
from hortus.runs.server import Server
from hortus.studies.cells import caveats
from hortus.studies.columns import Columns, label_columns, labels_of
from hortus.studies.driver import cells_of
from hortus.studies.folding import Folded, Folder, differing
from workers.usercode.loader import file_hash

if TYPE_CHECKING:
    import pandas

_ROW = np.dtype([("tick", "<i8"), ("name", "<i4"), ("value", "<f8")])


class _Episode(Struct, array_like=True, gc=False):
    """`rows` has those of the log up to `length`, each with an index into the names."""

    uid: str
    length: int
    differs: bool
    rows: bytes


class Metrics(Struct):
    """`labels` has the first `columns` of the table, with a value for each episode.

    moment: the study's generation and length if it was finished, since then no episode can have grown.
    code, files: what they were folded with. These are a `Folder`'s signature, and the hash of each file.
    """

    moment: tuple[int, int] | None
    code: str
    files: dict[str, str]
    columns: Columns
    labels: list[list[Any]]
    episodes: list[_Episode]
    names: list[str]
    warnings: list[str]

    def by_uid(self) -> dict[str, list[Metric]]:
        return {each.uid: self._metrics(each) for each in self.episodes}

    def last_values(self) -> dict[str, dict[str, float]]:
        """Each episode's, by its uid."""
        return {each.uid: {name: value for _, name, value in self._metrics(each)} for each in self.episodes}

    def rows(self) -> Iterator[tuple[Any, ...]]:
        for episode, *labels in zip(self.episodes, *self.labels, strict=True):
            yield from ((*labels, *metric) for metric in self._metrics(episode))

    def frame(self) -> "pandas.DataFrame":
        import pandas

        rows = np.frombuffer(b"".join(each.rows for each in self.episodes), _ROW)
        counts = [len(each.rows) // _ROW.itemsize for each in self.episodes]
        owners = np.repeat(np.arange(len(counts)), counts)
        labels = zip(self.columns.items(), self.labels, strict=True)
        columns: dict[str, Any] = {
            key: pandas.Series(own, dtype=kind).array.take(owners) for (key, kind), own in labels
        }
        names = pandas.array(self.names, "string").take(rows["name"])
        own = {"tick": rows["tick"].copy(), "name": names, "value": rows["value"].copy()}
        return pandas.DataFrame(columns | own, copy=False)

    def _metrics(self, episode: _Episode) -> list[Metric]:
        return [
            (tick, self.names[at], value) for tick, at, value in np.frombuffer(episode.rows, _ROW).tolist()
        ]


def metrics_of(study: Handle, folder: Folder) -> Metrics:
    run = study.header()
    moment = (run.generation, run.length) if run.status == "finished" else None
    file = (
        metrics_file(study.backend.location.data_dir, run.uid) if isinstance(study.backend, Server) else None
    )
    kept: Metrics | None = folder.kept or (_read(file) if file else None)
    if kept and (kept.code != folder.signature or any(_hash(path) != it for path, it in kept.files.items())):
        kept = None
    if kept and moment and kept.moment == moment:
        return kept
    played = _played_files(study)
    folder.kept = found = _work_out(study, folder, kept, moment, {path: _hash(path) for path, _ in played})
    # An edited file may import one that is not known here, and an edit to that one would go unnoticed.
    is_edited = any(found.files[path] not in (known, "") for path, known in played)
    if file and not (is_edited and folder.has_read_files):
        with suppress(InvalidInput):  # It only saves time.
            write_whole(file, msgspec.msgpack.encode(found))
    return found


def _read(file: Path) -> Metrics | None:
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.msgpack.decode(file.read_bytes(), type=Metrics)
    return None


def _work_out(
    study: Handle, folder: Folder, kept: Metrics | None, moment: tuple[int, int] | None, files: dict[str, str]
) -> Metrics:
    cells, episodes, labels = cells_of(study), [], []
    known = {(each.uid, each.length): each for each in kept.episodes} if kept else {}
    names = {name: at for at, name in enumerate(kept.names if kept else ())}
    for episode, run, _ in cells:
        if run:
            found = known.get((run.uid, run.length))
            episodes.append(found or _packed(run.uid, run.length, folder.metrics(episode, run), names))
            labels.append(labels_of(episode, run.name))
    warnings, columns = list(caveats(study.name, cells)), label_columns(cells)
    if count := sum(each.differs for each in episodes):
        advice = "Their metrics are those of the played code, and only new ones come from today's."
        warnings.append(f"{differing(study.name, count)} {advice}")
    by_column = [[each[column] for each in labels] for column in columns]
    return Metrics(moment, folder.signature, files, columns, by_column, episodes, list(names), warnings)


def _packed(uid: str, length: int, folded: Folded, names: dict[str, int]) -> _Episode:
    rows = [(tick, names.setdefault(name, len(names)), value) for tick, name, value in folded.metrics]
    return _Episode(uid, length, folded.differs, np.array(rows, _ROW).tobytes())


def _played_files(study: Handle) -> set[tuple[str, str]]:
    """Each file with each hash that it was played with."""
    spec = study.spec()
    stored = {(it.file, it.sha256) for bundle in bundles_of(spec).values() for it in bundle.modules.values()}
    return stored | {(it.file, it.sha256) for each in all_specs(spec) for it in each.sources.values()}


def _hash(path: str) -> str:
    with suppress(OSError, ValueError):
        return file_hash(path) if Path(path).is_file() else ""
    return ""
