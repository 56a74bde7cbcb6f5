"""What a study's page shows: its warnings, its grid, and each metric by condition."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from bus.connection.store import Store
from bus.queue import members
from bus.queue.members import Member
from bus.storage.headers import Header
from hortus.inspector.pictures import Readings
from hortus.inspector.run_cache import RunCache
from hortus.inspector.world_thread import WorldUnavailable
from hortus.runs.artifacts import episode_prefix
from hortus.runs.handle import Handle
from hortus.runs.summary import status_of
from hortus.studies.cells import Cell, caveats, distinct, holds_of, read_cells, spent_on
from hortus.studies.columns import metric_column
from hortus.studies.comparison import estimates
from hortus.studies.driver import sim_in

_MOST_HOLDS = 10
_SLICE_S = 1  # Folding stops after this long, so that other pages can use the world thread.

Values = dict[str, float | None]  # By the keys of episodes.


def report(cache: RunCache, study: Handle) -> dict[str, Any]:
    """Until it `is_complete`, each request works out the world's metrics for more of the episodes."""
    store, header = study.store, study.header()
    schedule = sim_in(study.spec(), study.name).schedule
    cells = read_cells(store, header, schedule.episodes())
    warnings, spent = list(caveats(study.name, cells)), spent_on(store, header, schedule, cells)
    played = {cell.episode.key: cell.run for cell in cells if cell.counts and cell.run}
    try:
        fold = partial(_last_readings, cache, store, played)
        readings = cache.world_thread.do(fold, timeout_s=header.limits.world_timeout_s)
    except WorldUnavailable as error:
        readings = {}
        warnings.append(f"The world's metrics cannot be shown. {error}")
    if failures := [each.failure for each in (readings or {}).values() if each.failure]:
        warnings.append(
            f"The world's metrics fail at the end of {len(failures):,} of the episodes. {failures[0]}"
        )
    values = _values(cells, readings or {})
    holds = distinct(holds_of(store, header, cells))[:_MOST_HOLDS]
    return {
        "warnings": warnings,
        "holds": [{"run": it.run, "kind": it.kind, "message": it.message} for it in holds],
        "policies": list(dict.fromkeys(each.policy_uri for each in schedule.matchups)),
        "groups": _groups(cells, values, members.alive(store)),
        "metrics": [
            {"name": name, "rows": [found._asdict() for _, found in estimates(cells, own)]}
            for name, own in values.items()
        ],
        "is_complete": readings is not None,
        "cost_usd": spent.usd,
        "prefix": episode_prefix(header),
    }


def _last_readings(cache: RunCache, store: Store, runs: dict[str, Header]) -> dict[str, Readings] | None:
    """None if time ran out, since a mean of only the first episodes would mislead."""
    known, stop_at = cache.last_readings, time.monotonic() + _SLICE_S
    for run in runs.values():
        if run.uid not in known:
            if time.monotonic() > stop_at:
                return None
            known[run.uid] = cache.new_timeline(store, run.uid, run.generation).last_readings(run)
    return {key: known[run.uid] for key, run in runs.items()}


def _values(cells: Sequence[Cell], readings: dict[str, Readings]) -> dict[str, Values]:
    """A figure of the results is left out if it is 0 in every episode, as the reward of a world without one is."""
    results = {cell.episode.key: cell.result for cell in cells if cell.counts}
    figures: dict[str, Values] = {
        name: {key: getattr(result, name) for key, result in results.items()}
        for name in ("reward", "tokens", "cost_usd")
    }
    own: dict[str, Values] = {}
    conditions = cells[0].episode.conditions
    for key, each in readings.items():
        for name, value in each.metrics.items():
            own.setdefault(metric_column(name, conditions), {})[key] = value
    reward, *costs = figures.items()
    ordered = dict([reward, *own.items(), *costs])
    return {name: values for name, values in ordered.items() if name in own or any(values.values())} or dict(
        [reward]
    )


def _groups(cells: Sequence[Cell], values: dict[str, Values], alive: list[Member]) -> list[dict[str, Any]]:
    """The cells of each combination of conditions, in the order of `estimates`."""
    groups: dict[object, dict[str, Any]] = {}
    for cell in cells:
        episode = cell.episode
        group = groups.setdefault(
            episode.cell[0], {"conditions": list(episode.conditions.items()), "cells": []}
        )
        own = {name: found[episode.key] for name, found in values.items() if episode.key in found}
        run = cell.run and cell.run.name
        group["cells"].append(
            {"seed": episode.seed, "run": run, "status": _status(cell, alive), "values": own}
        )
    return list(groups.values())


def _status(cell: Cell, alive: list[Member]) -> str:
    if cell.result:
        return "cut_short" if cell.result.status == "cancelled" else cell.result.status
    return status_of(cell.run, alive) if cell.run else "not_begun"
