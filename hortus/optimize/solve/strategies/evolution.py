"""Differential evolution, a whole generation in each batch, and a descent from its best member."""

from typing import Any

import numpy as np
from scipy.optimize import NonlinearConstraint, OptimizeResult, differential_evolution

from hortus.optimize.solve.strategies.auto import settled
from hortus.optimize.solve.strategies.landscape import Array, Landscape
from hortus.optimize.solve.strategies.local_search import End, descend, improves
from hortus.optimize.solve.strategies.scaled_problem import View

_BAND = 1e-2  # No random point meets an equality, so the population need only come this near.
_PATIENCE = 30  # Generations in a row that may bring nothing better.


def evolve(landscape: Landscape) -> End:
    view = View(landscape, landscape.point(landscape.problem.start), scaled=True)
    fittest = view.point(_fittest(view)) if len(view.start) else view.origin
    return settled(landscape, descend(landscape, fittest))


def _fittest(view: View) -> Array:
    leader, idle = view.origin, 0

    def members(population: Array) -> Array:
        """SciPy gives a column for each. They are evaluated together here, and then read one by one."""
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
        is_better = point.cost < leader.cost and point.infeasibility <= _BAND and view.is_equality.any()
        leader, idle = (point, 0) if is_better or improves(point, leader, by=1e-4) else (leader, idle + 1)
        return idle >= _PATIENCE or view.landscape.best is None

    least, most = np.where(view.is_equality, -_BAND, 0), np.where(view.is_equality, _BAND, np.inf)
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
