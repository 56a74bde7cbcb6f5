"""Local search: one run of a SciPy method, and the rules for repeating it with a new scale or a wider step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from hortus.optimize.solve.formulation import METHODS, Point
from hortus.optimize.solve.strategies.gradients import FINE, STEPS
from hortus.optimize.solve.strategies.landscape import Array, Landscape
from hortus.optimize.solve.strategies.scaled_problem import ScaledView

TOL = 1e-9
_SLIGHT = 1e-4
_MAX_RUNS = 3
_PATIENCE = 10  # SLSQP is stopped after this many iterations without progress.


class End(NamedTuple):
    """Where a search stopped. `converged` and `message` are what the method reported, and may be wrong."""

    point: Point
    converged: bool = False
    message: str = ""
    step: float = FINE
    is_blurred: bool = False
    is_noisy: bool = False

    @property
    def succeeded(self) -> bool:
        return self.converged and self.point.is_feasible

    @property
    def rank(self) -> tuple[bool, tuple[float, float]]:
        return not self.succeeded, self.point.rank


def better(first: End, second: End) -> End:
    return second if second.rank < first.rank else first


def improves(point: Point, on: Point, *, by: float) -> bool:
    """Whether `point` is better than `on` by more than the fraction `by`."""
    if not on.is_feasible:
        return point.is_feasible or point.infeasibility < on.infeasibility * (1 - by)
    return point.is_feasible and point.cost < on.cost - by * abs(on.cost)


def is_at_start(landscape: Landscape, point: Point) -> bool:
    return bool(np.allclose(point.x, landscape.problem.start, rtol=1e-6, atol=1e-9))


def named_method(landscape: Landscape) -> End:
    """Runs the method that the user named, with SciPy's default settings."""
    problem = landscape.problem

    def attempt(origin: Point, step: float) -> End:
        end = run(ScaledView(landscape, origin, scaled=False, step=step), problem.method, problem.tol)
        if end.converged and not end.is_blurred and abs(end.point.cost - origin.cost) < _SLIGHT:
            # SciPy's tolerances are absolute, so a very small objective looks converged anywhere. Retry it scaled.
            return better(end, run(ScaledView(landscape, origin, step=step), problem.method, problem.tol))
        return end

    return _widen_steps(landscape, attempt, landscape.point(problem.start), FINE)


def descend(landscape: Landscape, origin: Point, step: float = FINE, *, on_slope: bool = False) -> End:
    """Runs scaled SLSQP. It rescales and repeats if a run makes progress but fails, or the cost shrinks greatly.

    on_slope: the origin is known not to be an optimum, so the cost is scaled by its slope there.
    """
    first = origin

    def attempt(origin: Point, step: float) -> End:
        best = None
        for _ in range(_MAX_RUNS):
            view = ScaledView(landscape, origin, step=step)
            tol, most = landscape.problem.tol or TOL, max(100, 10 * len(origin.x))
            end = run(view, "SLSQP", tol, on_slope=on_slope and origin is first, maxiter=most)
            best = better(best or end, end)
            is_in_scale = abs(end.point.cost) >= abs(origin.cost) / 100
            is_futile = end.is_blurred or landscape.has_run_away or _is_stuck(end, origin)
            if is_futile or (end.succeeded and is_in_scale):
                break
            origin = end.point
        assert best is not None
        return best

    return _widen_steps(landscape, attempt, origin, step)


def run(view: ScaledView, method: str, tol: float | None, *, on_slope: bool = False, **options: Any) -> End:
    if view.origin.failure or not len(view.start):
        return End(view.origin, not view.origin.failure, "A function fails at its start", view.step)
    abilities, start = METHODS[method], view.start
    if abilities.gradients and view.is_scaled:
        view.rescale_by_slope(always=on_slope)
    if is_interior := method == "trust-constr":  # This method never leaves a bound that it starts on.
        gap = np.minimum(view.high - view.low, 1) / 100
        start = np.clip(start, view.low + gap, view.high - gap)
    solver: Any = minimize  # Its stubs take each method by its literal name.
    try:
        result = solver(
            view.cost_before_slopes if abilities.gradients and method != "SLSQP" else view.cost,
            start,
            method=method,
            jac=view.gradient if abilities.gradients else None,
            bounds=view.bounds(strictly=is_interior),
            constraints=view.constraints(),
            tol=tol,
            options=options,
            callback=_watchdog(view) if method == "SLSQP" else None,
        )
    except _Stalled as stalled:
        point, converged, message = stalled.point, False, "It made no more progress"
    else:
        point, converged, message = view.point(result.x), bool(result.success), str(result.message)
        if point.failure:
            return End(view.origin, False, "It ended where a function fails", view.step)
    return End(point, converged, message.rstrip(".: "), view.step, view.is_blurred, view.is_noisy)


def _widen_steps(
    landscape: Landscape, attempt: Callable[[Point, float], End], origin: Point, step: float
) -> End:
    """Retries a doubtful result with wider steps, because rounding and noise hide a slope from small ones."""
    end = latest = attempt(origin, step)
    for wider in STEPS[STEPS.index(step) + 1 :]:
        is_unmoved = latest.converged and is_at_start(landscape, latest.point)
        is_suspect = latest.is_blurred or is_unmoved or (end.is_noisy and end is latest)
        if landscape.has_run_away or not is_suspect:
            break
        latest = attempt(end.point, wider)
        if _is_real_gain(latest.point, end.point, origin):
            end = latest
        elif latest.succeeded and not end.succeeded:  # A new search from there found nothing better.
            end = better(end._replace(converged=True), latest)
    return end


def _is_real_gain(point: Point, end: Point, origin: Point) -> bool:
    """Whether the gain is significant. Near zero cost any gain is a large fraction, so total progress counts too."""
    if not (point.is_feasible and end.is_feasible):
        return improves(point, end, by=0.5)
    return end.cost - point.cost > TOL * (abs(end.cost) + abs(origin.cost - end.cost))


def _is_stuck(end: End, origin: Point) -> bool:
    """Whether another run would only repeat this one."""
    if origin.is_feasible or end.point.is_feasible:
        return end.point.x == origin.x
    return not improves(end.point, origin, by=0.01)


class _Stalled(Exception):
    def __init__(self, point: Point) -> None:
        self.point = point


def _watchdog(view: ScaledView) -> Callable[[Array], None]:
    """Returns a callback that stops SLSQP when noise or contradictory constraints keep it in one place."""
    anchor, idle = view.origin, 0

    def watch(z: Array) -> None:
        nonlocal anchor, idle
        point = view.point(z)
        is_same = np.isclose(point.infeasibility, anchor.infeasibility, 1e-3, 0)
        is_astray = view.is_noisy and not anchor.is_feasible and not improves(point, anchor, by=0.01)
        anchor, idle = (anchor, idle + 1) if not point.is_feasible and (is_same or is_astray) else (point, 0)
        if view.landscape.has_run_away and point.is_feasible:
            raise _Stalled(point)
        if idle >= _PATIENCE or view.is_lost:
            raise _Stalled(anchor)

    return watch
