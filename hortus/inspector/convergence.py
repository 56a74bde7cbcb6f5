"""The data for the chart that shows how a solve approached its best point."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from hortus.analysis import tables
from hortus.optimize.solve.formulation import Formulation, Point, Result
from hortus.runs.handle import Handle

MOST_STEPS = 1_000


class Step(Struct, frozen=True):
    """One point of a solve. `best` is the best feasible objective so far. A failed point has no values."""

    point: int
    objective: float | None
    violation: float | None
    best: float | None


def convergence(run: Handle, problem: Formulation) -> list[Step]:
    """Returns the steps, evenly sampled if the solve is long. `best` takes every point into account."""
    steps, best = [], None
    for number, point in _points(run, problem):
        if point.is_feasible and (best is None or point.cost < best.cost):
            best = point
        objective, violation = (None, None) if point.failure else (point.values[0], point.violation)
        steps.append(Step(number, objective, violation, best.values[0] if best else None))
    return steps[:-1][:: len(steps) // MOST_STEPS + 1] + steps[-1:]


def _points(run: Handle, problem: Formulation) -> Iterator[tuple[int, Point]]:
    """Yields the points at which every evaluator has a result, without their x."""
    results: dict[int, dict[str, Result]] = defaultdict(dict)
    for row in tables.records(run, "points"):
        value = msgspec.json.decode(row["outputs"]) if row["outputs"] else row["value"]
        results[row["point"]][row["evaluator"]] = Result(value, failure=row["failure"])
    for number, answers in results.items():
        if answers.keys() >= set(problem.evaluators):
            yield number, problem.point((), answers)
