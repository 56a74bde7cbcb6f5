"""What a solve's page shows: its best point by names, its failed points, its front and its convergence."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from hortus.optimize.solve.driver import Solve
from hortus.optimize.solve.points import Evaluated, Points
from hortus.optimize.solve.solution import solution
from hortus.runs.handle import Handle

MOST_STEPS = 1_000
MOST_FAILURES = 100


class Step(Struct, frozen=True):
    """One point of a solve. `best` is the best feasible objective so far. A failed point has no `objectives`."""

    point: int
    objectives: list[float]
    violation: float | None
    feasible: bool
    best: float | None


def report(run: Handle, solve: Solve) -> dict[str, Any]:
    points = Points(solve, run)
    found, problem = solution(points, run), points.problem
    failed = [each for each in points.evaluated if each.point.failure]
    has_spent_budget = solve.budget and found.points >= solve.budget and not found.success
    return {name: value for name, value in vars(found).items() if name != "run"} | {
        "method": problem.method,
        "budget": solve.budget,
        "higher_budget": 2 * solve.budget if solve.budget and has_spent_budget else None,
        "objectives": [
            {"name": problem.label(each.output), "sense": each.sense} for each in problem.objectives
        ],
        "variables": problem.named(tuple(found.x)) if found.x else {},
        "bounds": {
            each.name: None if each.is_categorical else bound
            for each, bound in zip(problem.all_variables, problem.bounds, strict=True)
        },
        "has_constraints": bool(problem.constraints),
        "failures": [_failure(points, each) for each in failed[:MOST_FAILURES]],
        "failure_count": len(failed),
        "steps": _sampled(_steps(points)),
    }


def _failure(points: Points, failed: Evaluated) -> dict[str, Any]:
    calls = list(failed.evaluations.values())
    call = next((each for each in calls if each.result.failure), calls[0])
    variables = points.problem.named(failed.point.x)
    return {
        "point": failed.number,
        "variables": variables,
        "why": failed.point.failure,
        "request_id": call.request_id,
    }


def _steps(points: Points) -> list[Step]:
    steps, best, problem = [], None, points.problem
    for number, point, _ in points.evaluated:
        if point.is_feasible and (best is None or point.cost < best.cost):
            best = point
        objectives = [each.sign * cost for each, cost in zip(problem.objectives, point.costs, strict=False)]
        violation = None if point.failure else point.violation
        steps.append(Step(number, objectives, violation, point.is_feasible, best.values[0] if best else None))
    return steps


def _sampled(steps: Sequence[Step]) -> list[Step]:
    """Evenly spaced, with the last. Each one's `best` takes all the points before it into account."""
    return [*steps[:-1][:: len(steps) // MOST_STEPS + 1], *steps[-1:]]
