"""The columns that a study's tables have besides those of a run: its own, and one for each condition."""

from collections.abc import Container, Iterable

from contracts.errors import InvalidInput
from hortus.analysis import tables
from hortus.studies.cells import Cell
from hortus.studies.schedule import Conditions, ScheduledEpisode, Value
from hortus.studies.statistics import Estimate

Columns = dict[str, str]

RUN_TABLES: tuple[tables.Name, ...] = ("events", "decisions", "steps", "metrics")
LABELS = {"run": "string", "seed": "int64"}
EPISODES = {
    "status": "string",
    "ticks": "int64",
    "decisions": "int64",
    "tokens": "int64",
    "cost_usd": "float64",
    "digest": "string",
    "reward": "float64",
}
# These are the commonest keys of a grid, so the tables give way.
RENAMED = {"model": "step_model", "policy": "decision_policy"}
_OF_RUNS = {column for name in RUN_TABLES for column in tables.columns(name)}
TAKEN = {*LABELS, *EPISODES, *Estimate._fields, "answer", *_OF_RUNS, *RENAMED.values()} - RENAMED.keys()

_TYPES: dict[frozenset[type], tuple[str, str]] = {  # The second of each pair can hold a missing value.
    frozenset(): ("string", "string"),
    frozenset({str}): ("string", "string"),
    frozenset({bool}): ("bool", "boolean"),
    frozenset({int}): ("int64", "Int64"),
    frozenset({float}): ("float64", "float64"),
    frozenset({int, float}): ("float64", "float64"),
}


def label_columns(cells: Iterable[Cell]) -> Columns:
    """The columns with which each row of a study begins."""
    return LABELS | condition_columns([cell.episode.conditions for cell in cells])


def labels_of(episode: ScheduledEpisode, run: str) -> dict[str, Value]:
    return {"run": run, "seed": episode.seed, **episode.conditions}


def metric_column(name: str, keys: Container[str]) -> str:
    """A metric's name in the table `episodes`. `keys` are those of the grid."""
    return f"metric.{name}" if name in LABELS or name in EPISODES or name in keys else name


def condition_columns(conditions: list[Conditions]) -> Columns:
    return {key: column_type(key, (each[key] for each in conditions)) for key in next(iter(conditions), ())}


def column_type(key: str, values: Iterable[Value]) -> str:
    examples = {type(value): value for value in values}
    if (types := _TYPES.get(frozenset(examples.keys() - {type(None)}))) is None:
        raise InvalidInput(
            "bad_grid",
            f"The values of {key} cannot be one column: it would have {' and '.join(map(repr, examples.values()))}. "
            "Give only numbers, only texts, or only True and False. None may stand among any of those.",
        )
    return types[type(None) in examples]
