"""Differential evolution, which evaluates each generation as one batch and then descends from the best member."""

from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, OptimizeResult, differential_evolution

from hortus.optimize.solve.strategies.auto import refine
from hortus.optimize.solve.strategies.landscape import Array, Landscape
from hortus.optimize.solve.strategies.local_search import End, descend, improves
from hortus.optimize.solve.strategies.scaled_problem import ScaledView

_EQ_TOL = 1e-2  # No random point meets an equality exactly, so the population need only come this close.
_PATIENCE = 30  # The search stops after this many generations without improvement.


def evolve(landscape: Landscape) -> End:
    view = ScaledView(landscape, landscape.point(landscape.problem.start))
    fittest = view.point(_fittest(view)) if len(view.start) else view.origin
    return refine(landscape, descend(landscape, fittest))


def _fittest(view: ScaledView) -> Array:
    leader, idle = view.origin, 0

    def members(population: Array) -> Array:
        """Evaluates the population as one batch, and returns a row for each member. SciPy passes columns."""
        zs = population.reshape(len(view.start), -1).T
        view.points(zs)
        return zs

    def costs(population: Array) -> Array:
        return np.array([view.cost(z) for z in members(population)])

    def margins(population: Array) -> Array:
        rows = [view.margins(z) - (np.inf if view.point(z).failure else 0) for z in members(population)]
        return np.array(rows).T if population.ndim > 1 else rows[0]

    def has_stalled(intermediate_result: OptimizeResult) -> bool:
        nonlocal leader, idle
        point = view.point(intermediate_result.x)
        is_better = point.cost < leader.cost and point.infeasibility <= _EQ_TOL and view.is_equality.any()
        leader, idle = (point, 0) if is_better or improves(point, leader, by=1e-4) else (leader, idle + 1)
        return idle >= _PATIENCE or view.landscape.best is None

    least, most = (np.where(view.is_equality, -_EQ_TOL, 0), np.where(view.is_equality, _EQ_TOL, np.inf))
    solver: Any = differential_evolution  # Its stubs do not know of vectorised functions.
    result = solver(
        costs,
        list(zip(view.low, view.high, strict=True)),
        constraints=[NonlinearConstraint(margins, least, most)] if len(least) else (),
        x0=view.start if np.all((view.low < view.start) & (view.start < view.high)) else None,
        tol=view.landscape.problem.tol or 0.01,
        atol=1e-8,
        rng=view.landscape.problem.seed,
        callback=has_stalled,
        polish=False,
        updating="deferred",
        vectorized=True,
    )
    return np.array(result.x)
