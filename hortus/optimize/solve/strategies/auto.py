"""The strategy for users who do not tune solvers: descend, look elsewhere, and do without slopes if need be."""

from math import ulp

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.gradients import STEPS
from hortus.optimize.solve.strategies.landscape import Landscape
from hortus.optimize.solve.strategies.local_search import TOL, End, better, descend, improves, run
from hortus.optimize.solve.strategies.neighbourhood import way_down
from hortus.optimize.solve.strategies.scaled_problem import View

_SCOUTS = 4
_ROUGHLY = 1e-3


def auto(landscape: Landscape) -> End:
    best = descend(landscape, landscape.point(landscape.problem.start))
    for origin in _spread(landscape) if landscape.problem.is_boxed else ():
        scout = run(View(landscape, origin, scaled=True, step=best.step), "SLSQP", _ROUGHLY, maxiter=10)
        if _is_promising(scout.point, best):
            best = better(best, descend(landscape, scout.point, best.step))
    return settled(landscape, best)


def settled(landscape: Landscape, end: End) -> End:
    """Go on until a look around finds no way down. Each round has wider differences, in case those hid it."""
    end = _rescued(landscape, end)
    for step in STEPS:
        if landscape.has_run_away or not end.succeeded:
            return end
        least = _least_gain(landscape, end.point)
        if not (lead := way_down(View(landscape, end.point, scaled=True, step=end.step), least)):
            return end
        further = _rescued(landscape, descend(landscape, lead, max(step, end.step), on_slope=True))
        if further.point.is_feasible and further.point.cost < end.point.cost - least:
            end = further
        elif lead.is_feasible and lead.cost < end.point.cost - least:
            break
        else:
            return end
    return end._replace(converged=False, message="There were still better points nearby")


def _least_gain(landscape: Landscape, point: Point) -> float:
    """Set against the way come and not against the cost, which may have any constant added to it."""
    start = landscape.point(landscape.problem.start)
    way = abs(point.cost if start.failure else start.cost - point.cost)
    return (landscape.problem.tol or TOL) * way + 100 * ulp(point.cost)


def _rescued(landscape: Landscape, failed: End) -> End:
    """From the best point seen, with a method that kinks, noise and wrong gradients do not mislead."""
    if failed.succeeded or landscape.best is None or landscape.has_run_away:
        return failed
    view = View(landscape, landscape.best, scaled=True)
    end = run(view, "COBYQA", landscape.problem.tol or 1e-8, maxfev=200 * len(view.start))
    return better(failed, end)


def _spread(landscape: Landscape) -> list[Point]:
    """A Latin hypercube: each variable has one start in each part of its range."""
    rng, count = np.random.default_rng(landscape.problem.seed), len(landscape.low)
    parts = rng.permuted(np.tile(np.arange(_SCOUTS), (count, 1)), axis=1).T
    fractions = (parts + rng.random(parts.shape)) / _SCOUTS
    return landscape.points(landscape.low * (1 - fractions) + landscape.high * fractions)


def _is_promising(point: Point, best: End) -> bool:
    is_near = point.infeasibility <= _ROUGHLY
    if not best.succeeded:
        return is_near or improves(point, best.point, by=0.01)
    return is_near and point.cost < best.point.cost - _ROUGHLY * abs(best.point.cost)
