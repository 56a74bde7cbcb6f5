"""Comparing a study's conditions on any metric, seed by seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isfinite
from typing import Any, TypeGuard

from contracts.errors import InvalidInput, alternatives
from hortus.runs.handle import Handle
from hortus.spec.validate import require_type, user_errors
from hortus.studies.cells import Cell, caveats, named
from hortus.studies.driver import cells_of
from hortus.studies.folding import Folder, differing
from hortus.studies.schedule import Conditions
from hortus.studies.statistics import Estimate, estimate
from hortus.studies.tables import metrics, warn

Measure = str | Callable[[Any], float]

_OF_RESULTS = ("reward", "ticks", "decisions", "tokens", "cost_usd")


def compare(study: Handle, folder: Folder, metric: Measure, by: str | None) -> list[dict[str, Any]]:
    cells = cells_of(study)
    keys = cells[0].episode.conditions
    require_type("by", by, str | None, "a key of the grid")
    if by is not None and by not in keys:
        raise InvalidInput(
            "unknown_key", f"The grid of {study.name} has no key {by}. {alternatives(by, keys)}"
        )
    values = dict(_values(study, folder, cells, metric))
    played = (cell.episode for cell in cells if cell.counts and cell.run)
    if lacking := [episode for episode in played if not _is_finite(values.get(episode.key))]:
        warn(
            [
                f"{len(lacking):,} of the cells have no finite value for it, and are left out: {named(lacking)}."
            ]
        )
    return [conditions | found._asdict() for conditions, found in estimates(cells, values, by)]


def estimates(
    cells: Sequence[Cell], values: Mapping[str, float | None], by: str | None = None
) -> Iterator[tuple[Conditions, Estimate]]:
    """Each combination is compared with the first, or with the one that differs only in having the first of `by`.

    `values` are by the keys of the episodes.
    """
    if by is None and len({it.episode.conditions.get("policy_uri") for it in cells}) > 1:
        by = "policy_uri"  # The simulations of a sim have different seeds.
    groups: dict[object, tuple[Conditions, dict[int, float]]] = {}
    for episode, _, _ in cells:
        _, own = groups.setdefault(episode.cell[0], (episode.conditions, {}))
        if _is_finite(value := values.get(episode.key)):
            own[episode.seed] = value
    baselines: dict[object, dict[int, float]] = {}
    for conditions, own in groups.values():
        others = frozenset(pair for pair in conditions.items() if by and pair[0] != by)
        yield conditions, estimate(own, baselines.setdefault(others, own))


def _is_finite(value: float | None) -> TypeGuard[float]:
    return value is not None and isfinite(value)


def _values(
    study: Handle, folder: Folder, cells: list[Cell], metric: Measure
) -> Iterator[tuple[str, float | None]]:
    """The value of each cell that counts, by its key."""
    counting = [cell for cell in cells if cell.counts]
    if callable(metric):
        warn(caveats(study.name, cells))
        yield from _of_states(study, folder, counting, metric)
        return
    require_type("metric", metric, str, "a metric's name, or a function of the state")
    if metric in _OF_RESULTS:
        warn(caveats(study.name, cells))
        yield from ((cell.episode.key, getattr(cell.result, metric)) for cell in counting)
        return
    found = metrics(study, folder)
    name = metric if metric in found.names else metric.removeprefix("metric.")
    if name not in found.names and counting:
        choices = alternatives(metric, (*found.names, *_OF_RESULTS))
        raise InvalidInput("unknown_key", f"{study.name} has no metric {metric}. {choices}")
    last = found.last_values()
    yield from ((episode.key, last.get(run.uid, {}).get(name)) for episode, run, _ in counting if run)


def _of_states(
    study: Handle, folder: Folder, cells: list[Cell], metric: Callable[[Any], float]
) -> Iterator[tuple[str, float | None]]:
    differences = 0
    for episode, run, _ in cells:
        if run:
            state, differs = folder.last_state(episode, run)
            differences += differs
            with user_errors(f"The metric fails on the last state of {run.name}."):
                value: Any = metric(state)
                value = None if value is None else float(value)
            yield episode.key, value
    if differences:
        advice = f'For the code that was played, open it with hortus.study({study.name!r}, code="stored").'
        warn([f"{differing(study.name, differences)} {advice}"])
