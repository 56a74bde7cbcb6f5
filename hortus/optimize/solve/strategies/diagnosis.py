"""Judging an end by the values seen. SciPy's messages name the matrix that broke, not the cause."""

from hortus.optimize.solve.formulation import FEASIBLE, Outcome, Point, shown
from hortus.optimize.solve.strategies.landscape import Landscape
from hortus.optimize.solve.strategies.local_search import End, improves, is_at_start


def verdict(landscape: Landscape, end: End) -> Outcome:
    problem, best = landscape.problem, landscape.best
    if best is None:
        which = (
            "The start" if len(landscape.seen) == 1 else f"Each of the {len(landscape.seen):,} points tried"
        )
        return Outcome.at(None, f"{which} failed. Mend the function, or give an x0 at which it works.")
    if not best.is_feasible:
        return Outcome.at(best, _infeasible(landscape, best))
    if landscape.has_run_away:
        return Outcome.at(
            best,
            f"{problem.objective} seems to improve without limit. Add bounds or constraints, or check `sense`.",
        )
    if not end.succeeded:
        cause = "It ended outside the constraints" if end.converged else end.message
        remedy = (
            "another x0 or tighter bounds" if problem.method == "auto" else "the method auto, or another x0"
        )
        return Outcome.at(best, f"The search did not converge. {cause}. Try {remedy}.")
    if is_at_start(landscape, end.point) and _hides_its_slope(landscape, end.point):
        return Outcome.at(
            best,
            f"The search never left its start, {shown(problem.start)}: {problem.objective} is flat there, or its "
            "output is rounded. Return more digits, or try another x0 or the method differential_evolution.",
        )
    found = "Found a feasible local optimum"
    if problem.method not in ("auto", "differential_evolution"):  # Only those two look around their end.
        found = f"{problem.method} takes this feasible point for a local optimum"
    return Outcome.at(end.point, f"{found}. A better one may lie elsewhere.", success=True)


def _infeasible(landscape: Landscape, nearest: Point) -> str:
    missed = [
        f"{constraint} (it is {value:.8g})"
        for constraint, value in zip(landscape.problem.constraints, nearest.values[1:], strict=True)
        if constraint.violation(value) > FEASIBLE * constraint.scale
    ]
    return (
        f"No feasible point was found. The nearest misses {' and '.join(missed[:5])}. "
        "Check whether the constraints contradict each other or the bounds. If not, try another x0."
    )


def _hides_its_slope(landscape: Landscape, end: Point) -> bool:
    """A true optimum has worse neighbours, and no better one that keeps the constraints as well as it does."""
    others = [point for point in landscape.seen.values() if not point.failure and point.x != end.x]
    if others and all(point.cost == end.cost for point in others):
        return True
    return any(point.violation <= end.violation and improves(point, end, by=FEASIBLE) for point in others)
