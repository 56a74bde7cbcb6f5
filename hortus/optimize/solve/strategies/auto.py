"""The default strategy: descend with SLSQP, try other starts, and fall back on a derivative-free method."""

from math import ulp

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.gradients import STEPS
from hortus.optimize.solve.strategies.landscape import Landscape
from hortus.optimize.solve.strategies.local_search import (
    TOL,
    End,
    better,
    descend,
    improves,
    named_method,
    run,
)
from hortus.optimize.solve.strategies.neighbourhood import better_start
from hortus.optimize.solve.strategies.sampling import hypercube
from hortus.optimize.solve.strategies.scaled_problem import ScaledView

_EXTRA_STARTS = 4
_ROUGH_TOL = 1e-3


def auto(landscape: Landscape) -> End:
    best = descend(landscape, landscape.point(landscape.problem.start))
    for origin in _extra_starts(landscape) if landscape.problem.is_boxed else ():
        trial = run(ScaledView(landscape, origin, step=best.step), "SLSQP", _ROUGH_TOL, maxiter=10)
        if _is_promising(trial.point, best):
            best = better(best, descend(landscape, trial.point, best.step))
    return refine(landscape, best)


def refine(landscape: Landscape, end: End) -> End:
    """Descends until no better point is found nearby. Each round uses a wider finite-difference step."""
    if (earlier := landscape.best_earlier) and improves(earlier, end.point, by=_ROUGH_TOL):
        end = better(end, descend(landscape, earlier, end.step))
    end = _with_fallback(landscape, end)
    for step in STEPS:
        if landscape.has_run_away or not end.succeeded:
            return end
        min_gain = _min_gain(landscape, end.point)
        if not (nearby := better_start(ScaledView(landscape, end.point, step=end.step), min_gain)):
            return end
        further = _with_fallback(landscape, descend(landscape, nearby, max(step, end.step), on_slope=True))
        if further.point.is_feasible and further.point.cost < end.point.cost - min_gain:
            end = further
        elif nearby.is_feasible and nearby.cost < end.point.cost - min_gain:
            break
        else:
            return end
    return end._replace(converged=False, message="There were still better points nearby")


def checked_method(landscape: Landscape) -> End:
    """Runs the method that the user named. It has not converged if a short check finds a clearly better point."""
    end = named_method(landscape)
    if not end.succeeded or landscape.has_run_away:
        return end
    start, cost = landscape.point(landscape.problem.start), end.point.cost
    progress = abs(cost if start.failure else start.cost - cost)
    # SciPy's default tolerances are loose, so a gain must be large beside the cost and beside the progress made.
    clear_gain = max(
        1e-3 * min(abs(cost), progress), 1e-5 * progress, 1e-4 * abs(cost), landscape.problem.tol or 0
    )
    if nearby := better_start(
        ScaledView(landscape, end.point, step=end.step), _min_gain(landscape, end.point)
    ):
        run(ScaledView(landscape, nearby, step=end.step), "SLSQP", TOL, on_slope=True, maxiter=10)
    best = landscape.best
    if best and best.cost < cost - clear_gain:
        claim = f"{landscape.problem.method} stopped at {end.point.values[0]:.8g}"
        return end._replace(converged=False, message=f"{claim}, and a short check found a better point")
    return end


def _min_gain(landscape: Landscape, point: Point) -> float:
    """Returns the smallest gain that counts. It is relative to the progress so far, as the cost may have an offset."""
    start = landscape.point(landscape.problem.start)
    progress = abs(point.cost if start.failure else start.cost - point.cost)
    return (landscape.problem.tol or TOL) * progress + 100 * ulp(point.cost)


def _with_fallback(landscape: Landscape, failed: End) -> End:
    """Retries a failed search from the best point with COBYQA, which tolerates kinks, noise and wrong gradients."""
    if failed.succeeded or landscape.best is None or landscape.has_run_away:
        return failed
    view = ScaledView(landscape, landscape.best)
    end = run(view, "COBYQA", landscape.problem.tol or 1e-8, maxfev=200 * len(view.start))
    return better(failed, end)


def _extra_starts(landscape: Landscape) -> list[Point]:
    fractions = hypercube(np.random.default_rng(landscape.problem.seed), _EXTRA_STARTS, len(landscape.low))
    return landscape.points(landscape.low * (1 - fractions) + landscape.high * fractions)


def _is_promising(point: Point, best: End) -> bool:
    is_near = point.infeasibility <= _ROUGH_TOL
    if not best.succeeded:
        return is_near or improves(point, best.point, by=0.01)
    return is_near and point.cost < best.point.cost - _ROUGH_TOL * abs(best.point.cost)
