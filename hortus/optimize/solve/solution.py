"""`Solution`, which is read from the store: a solve's outcome if it has ended, or else its best point so far."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from shlex import quote

import msgspec

from contracts.status import ShownStatus
from hortus.api.run import Run
from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import Call, Outcome, Point, shown
from hortus.optimize.solve.history import Evaluation
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import notes
from hortus.runs.handle import Handle


@dataclass(frozen=True)
class Solution:
    """What a solve found. Without `success`, `x` is the best point seen, or None if none could be evaluated.

    success: the method converged at a point that Hortus found feasible. It may be a local optimum.
    max_violation: the most by which `x` misses a constraint.
    points: the distinct points that this solve evaluated. `failed` counts those at which a function failed.
    reused: the points that it took from an earlier solve instead.
    first_failure: the first point that failed, and why.
    """

    run: Run
    status: ShownStatus
    success: bool
    message: str
    x: list[float] | None
    objective: float | None
    max_violation: float | None
    feasible: bool
    points: int
    reused: int
    failed: int
    first_failure: str | None

    def __str__(self) -> str:
        lines = [f"{self.run.name}: {self.message}"]
        counts = [(self.failed, "failed"), (self.reused, "more reused")]
        rows = {}
        if self.x is not None:
            rows["x"] = shown(tuple(self.x))
            rows["objective"] = f"{self.objective:.10g}"
            rows["violation"] = f"{self.max_violation:.3g}{'' if self.feasible else ' (not feasible)'}"
        rows["points"] = ", ".join([f"{self.points:,}", *(f"{n:,} {what}" for n, what in counts if n)])
        lines += (f"  {name:<10} {text}" for name, text in rows.items())
        if self.first_failure:
            lines.append(f"The first failure: {self.first_failure}")
            lines.append(f"If the cause has passed: hortus resume {quote(self.run.name)} --retry-failed")
        return "\n".join(lines)


def solution(solve: SolveSettings, run: Handle) -> Solution:
    status, results = run.summary().status, history.results_by_key(run.store, run.uid)
    if noted := notes(run.store, run.uid, [solve.outcome_key]):
        outcome = msgspec.convert(noted[solve.outcome_key], Outcome)
    else:
        best = min(_points(solve, results), key=attrgetter("rank"), default=None)
        so_far = "This is the best point so far." if best and not best.failure else "It has no point yet."
        state = "has reached max_evals" if run.header().pause_reason == "max_evals" else f"is {status}"
        outcome = Outcome.at(best, f"The solve {state}. {so_far}")
    evaluated = {each.call.x for each in results.values() if not each.is_reused}
    failures = [each for each in results.values() if each.result.failure]
    return Solution(
        run=Run(run),
        status=status,
        success=outcome.success,
        message=outcome.message,
        x=list(outcome.x) if outcome.x else None,
        objective=outcome.objective,
        max_violation=outcome.max_violation,
        feasible=outcome.feasible,
        points=len(evaluated),
        reused=len({each.call.x for each in results.values()} - evaluated),
        failed=len({each.call.x for each in failures}),
        first_failure=_failure_text(failures[0]) if failures else None,
    )


def progress_text(name: str, points: int, best: Point | None) -> str:
    if best is None:
        return f"{name}: {points:,} points"
    if not best.is_feasible:
        return f"{name}: {points:,} points, none feasible yet; the nearest misses by {best.violation:.3g}"
    return f"{name}: {points:,} points, best feasible {best.values[0]:.8g} at {shown(best.x, most=4)}"


def _points(solve: SolveSettings, results: Mapping[str, Evaluation]) -> Iterator[Point]:
    """Yields the points at which every evaluator has a result."""
    for x in dict.fromkeys(each.call.x for each in results.values()):
        keys = {name: solve.key(Call(name, x)) for name in solve.problem.evaluators}
        if all(key in results for key in keys.values()):
            yield solve.problem.point(x, {name: results[key].result for name, key in keys.items()})


def _failure_text(failed: Evaluation) -> str:
    cause = str(failed.result.failure)
    return cause if " at x = " in cause else f"{failed.call.evaluator} at x = {shown(failed.call.x)}: {cause}"
