"""Explains how a search ended, from the values that it saw. SciPy's own messages rarely name the cause."""

from hortus.optimize.solve.formulation import FEASIBLE, SURROGATE, Outcome, Point, shown
from hortus.optimize.solve.strategies.landscape import Landscape
from hortus.optimize.solve.strategies.local_search import End, improves, is_at_start


def verdict(landscape: Landscape, end: End) -> Outcome:
    problem, best = landscape.problem, landscape.best
    if best is None or not best.is_feasible:
        return nothing_feasible(landscape)
    if landscape.has_run_away:
        remedy = "Add bounds or constraints, or check `sense`."
        return Outcome.at(
            best, f"{problem.label(problem.objective)} seems to improve without limit. {remedy}"
        )
    if not end.succeeded:
        cause = "It ended outside the constraints" if end.converged else end.message
        is_auto = problem.method in ("auto", SURROGATE)
        remedy = "another start or tighter bounds" if is_auto else "the method auto, or another start"
        return Outcome.at(best, f"The search did not converge. {cause}. Try {remedy}.")
    if is_at_start(landscape, end.point) and _is_false_optimum(landscape, end.point):
        return Outcome.at(
            best,
            f"The search never left its start, {shown(problem.start)}: {problem.label(problem.objective)} is flat "
            "there, or its output is rounded. Return more digits, or try another x0 or the method "
            "differential_evolution.",
        )
    found = "Found a feasible local optimum"
    if problem.method not in (
        "auto",
        "differential_evolution",
        SURROGATE,
    ):  # These check nearby points more closely.
        found = f"{problem.method} takes this feasible point for a local optimum"
    return Outcome.at(end.point, f"{found}. A better one may lie elsewhere.", success=True)


def nothing_feasible(landscape: Landscape, *, is_budget_spent: bool = False) -> Outcome:
    if landscape.best is None:
        tried = len(landscape.seen)
        which = "The start" if tried == 1 else f"Each of the {tried:,} points tried"
        return Outcome.at(None, f"{which} failed. Mend the function, or give an x0 at which it works.")
    remedy = (
        "a higher budget"
        if is_budget_spent
        else "another start"
        if landscape.problem.variables
        else "another x0"
    )
    return Outcome.at(landscape.best, f"{_infeasible(landscape, landscape.best)} If not, try {remedy}.")


def budget_spent(landscape: Landscape, best: Point | None) -> Outcome:
    if best is None or not best.is_feasible:
        return nothing_feasible(landscape, is_budget_spent=True)
    return Outcome.at(
        best,
        "The budget was spent before the search converged. This is its best feasible point.",
        is_done=True,
    )


def _infeasible(landscape: Landscape, nearest: Point) -> str:
    missed = [
        f"{landscape.problem.constraint_label(constraint)} (it is {value:.8g})"
        for constraint, value in zip(landscape.problem.constraints, nearest.values[1:], strict=True)
        if not constraint.is_kept(value)
    ]
    return (
        f"No feasible point was found. The nearest misses {' and '.join(missed[:5])}. "
        "Check whether the constraints contradict each other or the bounds."
    )


def _is_false_optimum(landscape: Landscape, end: Point) -> bool:
    """Whether the end is a false optimum: all other points cost the same, or a better one violates no more."""
    others = [point for point in landscape.seen.values() if not point.failure and point.x != end.x]
    if others and all(point.cost == end.cost for point in others):
        return True
    return any(point.violation <= end.violation and improves(point, end, by=FEASIBLE) for point in others)
