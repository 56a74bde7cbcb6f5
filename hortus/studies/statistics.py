"""A study's report: each matchup's mean reward with its confidence interval, and the episodes' holds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from msgspec import Struct

from bus.connection.store import Store
from bus.storage.headers import Header
from hortus.runs.driver import Report
from hortus.runs.summary import Waiting
from hortus.studies.cells import Result, distinct, holds_of, read_cells, spent_on
from hortus.studies.schedule import Schedule
from hortus.text import aligned

Interval = tuple[float, float]

_MOST_PLACES = 6


class Row(Struct, frozen=True):
    """One matchup's statistics. `difference` compares it with the simulation's first policy, seed by seed."""

    simulation: str
    policy_uri: str
    episodes: int
    mean_reward: float
    ci95: Interval | None
    difference: float | None
    difference_ci95: Interval | None


class Estimate(NamedTuple):
    episodes: int
    mean: float | None
    ci95: Interval | None
    difference: float | None
    difference_ci95: Interval | None


def ci95(values: Sequence[float]) -> Interval | None:
    """Returns Student's 95% confidence interval for the mean, or None for fewer than two values."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit

    reach = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / sqrt(len(values))
    return fmean(values) - reach, fmean(values) + reach


def estimate(own: Mapping[int, float], baseline: Mapping[int, float]) -> Estimate:
    """Both have their values by seed. The difference is paired, so it uses only the seeds that both have."""
    values = list(own.values())
    gaps = [] if own is baseline else [own[seed] - baseline[seed] for seed in own if seed in baseline]
    mean, difference = (fmean(each) if each else None for each in (values, gaps))
    return Estimate(len(values), mean, ci95(values), difference, ci95(gaps))


def summarise(episodes: Sequence[Result]) -> Iterator[Row]:
    rewards: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for episode in episodes:
        if episode.reward is not None:
            rewards[episode.simulation][episode.policy_uri][episode.seed] = episode.reward
    for simulation, by_policy in rewards.items():
        for policy_uri, own in by_policy.items():
            found = estimate(own, next(iter(by_policy.values())))
            yield Row(simulation, policy_uri, len(own), fmean(own.values()), *found[2:])


def report(store: Store, run: Header, schedule: Schedule) -> Report:
    """Builds the report. Its totals replace those of the study's own run, whose log holds only results."""
    cells = read_cells(store, run, schedule.episodes())
    episodes = [cell.result for cell in cells if cell.result]
    rows, waiting = list(summarise(episodes)), holds_of(store, run, cells)
    spent = spent_on(store, run, schedule, cells)
    fields = {
        "episodes": episodes,
        "summary": rows,
        "waiting": waiting,
        "decisions": spent.decisions,
        "tokens": spent.tokens,
        "cost_usd": round(spent.usd, 12),
    }
    lines = [*_table(rows), f"{run.name}: {len(episodes):,} of {len(cells):,} episodes have ended."]
    if episodes:
        lines.append(f"Each is a run of its own, such as {episodes[0].run}.")
    if cut := [episode.run for episode in episodes if episode.status == "cancelled"]:
        lines.append(
            f"{len(cut):,} of them, such as {cut[0]}, passed max_time_s, fell asleep or were cancelled. "
            "They count with the reward that they had by then."
        )
    if failed := [episode.run for episode in episodes if episode.status == "failed"]:
        lines.append(f"{len(failed):,} failed and are left out. `hortus resume {failed[0]}` says why.")
    lines += _holds([hold for hold in waiting if hold.run != run.name])
    return Report(fields, "\n".join(lines), succeeded=not failed)


def _holds(waiting: Sequence[Waiting]) -> Iterator[str]:
    for hold in distinct(waiting):
        yield f"\nThe episode {hold.run} is held ({hold.kind}): {hold.message}\n{hold.traceback}".rstrip()
    if waiting:
        yield "`hortus status` lists every hold."


def _table(rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        return
    compared = any(row.difference is not None for row in rows)
    last_title = "against the first" if compared else ""
    cells = [["simulation", "policy", "episodes", "mean reward", "95% interval", last_title]]
    places = _places({0.0, *(row.mean_reward for row in rows)})

    def span(interval: Interval | None) -> str:
        return "unknown" if interval is None else " to ".join(f"{end:.{places}f}" for end in interval)

    for row in rows:
        gap = "" if row.difference is None else f"{row.difference:+.{places}f} ({span(row.difference_ci95)})"
        figures = [f"{row.episodes:,}", f"{row.mean_reward:.{places}f}", span(row.ci95), gap]
        cells.append([row.simulation, row.policy_uri, *figures])
    yield from aligned(cells, right=(2, 3))
    yield ""


def _places(values: set[float]) -> int:
    """Two decimal places, or as many as tell these values apart."""
    distinct = len({round(value, _MOST_PLACES) for value in values})
    return next(
        n for n in range(2, _MOST_PLACES + 1) if len({round(value, n) for value in values}) == distinct
    )
