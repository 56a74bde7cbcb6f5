"""Checks the neighbourhood of a point at which a method reports convergence.

A method stops when a step gains little. That also happens at a saddle or a maximum, which a symmetric start
never leaves, and wherever the objective or a variable is far larger than its scale.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import nnls

from hortus.optimize.solve.formulation import FEASIBLE, Point
from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.scaled_problem import ScaledView

_STRIDE = 1e-2
_MAX_EXPANSIONS = 16
_ACTIVE_TOL = 1e-5


def better_start(view: ScaledView, min_gain: float, most_directions: int | None = None) -> Point | None:
    """Returns a better start than the view's origin, if a step along the active constraints finds one.

    A straight step leaves a curved constraint, so points are compared by the Lagrangian.
    If there are more than `most_directions`, only the steepest are tried.
    """
    if not len(view.start):
        return None
    duals, directions = _binding(view)
    if most_directions and len(directions) > most_directions:
        steepness = np.abs(directions @ view.gradient(view.start))
        directions = directions[np.argsort(-steepness, kind="stable")[:most_directions]]
    is_binding = view.is_equality | (duals > 0)

    def merit(z: Array) -> float:
        margins = view.margins(z)
        return np.inf if (margins[~is_binding] < -FEASIBLE).any() else view.cost(z) - float(duals @ margins)

    if len(directions) > 1:  # A product such as x * y is flat along each axis.
        directions = np.vstack([directions, directions.sum(axis=0)])
    strides = _STRIDE * np.vstack([directions, -directions])
    view.points(view.start + strides)
    stride = min(strides, key=lambda each: merit(view.start + each), default=None)
    if stride is None or merit(view.start + stride) >= merit(view.start) - min_gain / view.cost_scale:
        return None
    for _ in range(_MAX_EXPANSIONS):
        near, far = view.start + stride, view.start + 10 * stride
        if not (view.point(near).is_feasible and view.point(far).is_feasible and merit(far) < merit(near)):
            break
        stride = 10 * stride
    return view.point(view.start + stride)


def _binding(view: ScaledView) -> tuple[Array, Array]:
    """Returns each constraint's Lagrange multiplier (dual), and a row for each direction that nothing blocks."""
    z, count = view.start, len(view.is_equality)
    axes = np.eye(len(z))
    margins = np.concatenate([view.margins(z), z - view.low, view.high - z])
    is_equality = np.pad(view.is_equality, (0, 2 * len(z)))
    if not count and (margins > _ACTIVE_TOL).all():
        return np.zeros(0), axes
    normals = np.vstack([view.margin_slopes(z), axes, -axes])
    lengths = np.linalg.norm(normals, axis=1)
    active = (lengths > 0) & (is_equality | (margins <= _ACTIVE_TOL * lengths))
    if not active.any():
        return np.zeros(count), axes
    units, is_two_sided = normals[active] / lengths[active, None], is_equality[active]
    weights, _ = nnls(np.vstack([units, -units[is_two_sided]]).T, view.gradient(z), maxiter=30 * len(margins))
    weights, opposed = np.split(weights, [len(units)])
    weights[is_two_sided] -= opposed
    duals = np.zeros(len(margins))
    duals[active] = weights / lengths[active]
    holding = units[is_two_sided | (weights > 0)]
    return duals[:count], null_space(holding, rcond=_ACTIVE_TOL).T if len(holding) else axes
