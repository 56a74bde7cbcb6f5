"""The default strategy: descend with SLSQP, try other starts, and fall back on a derivative-free method."""

from math import ulp

import numpy as np

from hortus.optimize.solve.formulation import FEASIBLE, Point, X
from hortus.optimize.solve.strategies.gradients import STEPS
from hortus.optimize.solve.strategies.landscape import Array, Landscape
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
_NEAR = 0.1
_ROUGH_TOL = 1e-3
_CHECK_ITERATIONS = 15
_MOST_CHECKED_DIRECTIONS = 10
_MOST_CHECKED_VARIABLES = (
    500  # The check works with square matrices, which L-BFGS-B and CG are chosen to avoid.
)


def auto(landscape: Landscape) -> End:
    best = descend(landscape, landscape.point(landscape.problem.start))
    for origin in _extra_starts(landscape) if landscape.problem.is_boxed else ():
        trial = run(ScaledView(landscape, origin, step=best.step), "SLSQP", _ROUGH_TOL, maxiter=10)
        if _is_promising(trial.point, best):
            best = better(best, descend(landscape, trial.point, best.step))
    return refine(landscape, best)


def refine(landscape: Landscape, end: End) -> End:
    """Descends until no better point is found nearby. Each round uses a wider finite-difference step."""
    earlier = min(landscape.earlier, key=lambda point: point.rank, default=None)
    if earlier and improves(earlier, end.point, by=_ROUGH_TOL):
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
    if len(end.point.x) <= _MOST_CHECKED_VARIABLES:
        _look_around(landscape, end)
    if landscape.best and _is_clear_gain(landscape, end.point.cost, landscape.best.cost):
        claim = f"{landscape.problem.method} stopped at {end.point.values[0]:.8g}"
        return end._replace(converged=False, message=f"{claim}, and a short check found a better point")
    return end


def _is_clear_gain(landscape: Landscape, cost: float, better_cost: float) -> bool:
    """SciPy's default tolerances are loose, so a slight gain does not count against a method."""
    start = landscape.point(landscape.problem.start)
    progress = abs(cost if start.failure else start.cost - cost)
    least = max(1e-3 * min(abs(cost), progress), 1e-4 * abs(cost), landscape.problem.tol or 0)
    # On the way to a cost of zero every gain is a large share of the cost, so there the progress is the measure.
    is_nearing_zero = cost - better_cost > abs(cost) / 10
    return cost - better_cost > max(least, 1e-5 * progress * is_nearing_zero)


def _look_around(landscape: Landscape, end: End) -> None:
    """A brief scaled descent finds a slope that the method's tolerance hid, and steps to the side leave a saddle."""
    view = ScaledView(landscape, end.point, step=end.step)
    nearby = better_start(view, _min_gain(landscape, end.point), _MOST_CHECKED_DIRECTIONS)
    # With a tighter tolerance, SLSQP would spend many points on violations that are too small to count.
    _descend_briefly(landscape, end, end.point, FEASIBLE)
    if nearby:
        _descend_briefly(landscape, end, nearby, TOL)


def _descend_briefly(landscape: Landscape, end: End, origin: Point, tol: float) -> None:
    reached = run(ScaledView(landscape, origin, step=end.step), "SLSQP", tol, maxiter=_CHECK_ITERATIONS).point
    if not reached.is_feasible and _is_clear_gain(landscape, end.point.cost, reached.cost):
        # SLSQP meets a curved constraint only as it converges, and until then the gain proves nothing.
        descend(landscape, reached, end.step)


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
    drawn = landscape.low * (1 - fractions) + landscape.high * fractions
    return landscape.points(_known_near(landscape, x) for x in drawn)


def _known_near(landscape: Landscape, x: Array) -> Array | X:
    """Returns the first earlier point near `x`, or else `x`. From there an earlier search may be followed for free."""
    if not landscape.earlier or tuple(x.tolist()) in landscape.seen:
        return x
    reach = _NEAR * (landscape.high - landscape.low)
    return next((each.x for each in landscape.earlier if (np.abs(each.x - x) <= reach).all()), x)


def _is_promising(point: Point, best: End) -> bool:
    is_near = point.infeasibility <= _ROUGH_TOL
    if not best.succeeded:
        return is_near or improves(point, best.point, by=0.01)
    return is_near and point.cost < best.point.cost - _ROUGH_TOL * abs(best.point.cost)
