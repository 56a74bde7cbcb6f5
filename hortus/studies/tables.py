"""The tables of any run. Those of a study cover all its episodes, and begin with the cell of each row."""

import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from contracts.errors import InvalidInput, alternatives
from hortus.analysis import tables
from hortus.runs.driver import Table
from hortus.runs.handle import Handle
from hortus.studies.cells import Cell, Result, caveats
from hortus.studies.columns import (
    EPISODES,
    RENAMED,
    RUN_TABLES,
    Columns,
    label_columns,
    labels_of,
    metric_column,
)
from hortus.studies.driver import Sim, cells_of
from hortus.studies.folding import Folder

if TYPE_CHECKING:
    import pandas

    from hortus.studies.metrics import Metrics

Name = Literal["episodes", "events", "decisions", "steps", "metrics", "points", "front"]


def table(run: Handle, name: Name, folder: Folder | None = None) -> Table:
    if run.header().kind != Sim.kind or name in ("points", "front"):
        if name == "episodes":
            raise InvalidInput(
                "unknown_table", f"Only a study or a sim has a table of episodes. {run.name} is neither."
            )
        return tables.read(run, name)
    if name == "episodes":
        return _episodes(run, folder or Folder(run))
    if name == "metrics":
        found = metrics(run, folder or Folder(run))
        return Table(found.columns | tables.columns(name), found.rows())
    if name not in RUN_TABLES:
        choices = alternatives(str(name), ("episodes", *RUN_TABLES))
        raise InvalidInput("unknown_table", f"There is no table {name}. {choices}")
    cells = cells_of(run)
    warn(caveats(run.name, cells))
    labels = label_columns(cells)
    own = {RENAMED[key] if key in labels else key: kind for key, kind in tables.columns(name).items()}
    return Table(labels | own, _of_all(run, cells, labels, name))


def frame(run: Handle, name: Name, folder: Folder | None = None) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise InvalidInput(
            "missing_extra", "to_pandas needs pandas. Install it: pip install pandas"
        ) from None
    if name == "metrics" and (folder or run.header().kind == Sim.kind):
        return metrics(run, folder or Folder(run)).frame()
    columns, rows = table(run, name, folder)
    # By way of objects, since a column with a missing value would otherwise round large integers.
    return pandas.DataFrame(rows, columns=list(columns), dtype=object).astype(columns)


def metrics(study: Handle, folder: Folder) -> "Metrics":
    from hortus.studies.metrics import metrics_of  # NumPy is slow to import.

    found = metrics_of(study, folder)
    warn(found.warnings)
    return found


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        # With no registry, it is shown each time, and not only with the first of several tables.
        warnings.warn_explicit(text, UserWarning, "hortus", 0, module="hortus")


def _of_all(
    study: Handle, cells: list[Cell], labels: Columns, name: tables.Name
) -> Iterator[tuple[Any, ...]]:
    for episode, run, _ in cells:
        if run:
            own = tuple(map(labels_of(episode, run.name).get, labels))
            yield from (own + row for row in tables.read(study.other(run), name).rows)


def _episodes(study: Handle, folder: Folder) -> Table:
    """Only an episode with a result has a reward and metrics. A cell that has not begun has no row."""
    cells, last = cells_of(study), dict[str, dict[str, float]]()
    try:
        last = metrics(study, folder).last_values()
    except InvalidInput as error:
        warn([*caveats(study.name, cells), f"The episodes of {study.name} have no metrics here. {error}"])
    labels, names = label_columns(cells), dict.fromkeys(name for own in last.values() for name in own)
    rows = []
    for cell in cells:
        episode, run, result = cell
        if now := result or run:
            values = last.get(run.uid, {}) if run and cell.counts else {}
            own = labels_of(episode, now.run if isinstance(now, Result) else now.name)
            counts = now.status, now.ticks, now.decisions, now.tokens, round(now.cost_usd, 12), now.digest
            rows.append((*map(own.get, labels), *counts, result and result.reward, *map(values.get, names)))
    return Table(labels | EPISODES | {metric_column(name, labels): "float64" for name in names}, rows)
