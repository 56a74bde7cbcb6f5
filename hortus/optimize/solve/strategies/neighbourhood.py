"""Looking around a point at which a method says that it has converged.

A method stops once a step gains little. That also happens at a saddle or a maximum, which a symmetric start
never leaves, and wherever the objective or a variable is far larger than its scale.
"""

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import nnls

from hortus.optimize.solve.formulation import FEASIBLE, Point
from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.scaled_problem import View

_STRIDE = 1e-2
_MOST_TENFOLDS = 16
_TOUCHING = 1e-5


def way_down(view: View, least_gain: float) -> Point | None:
    """A better place to descend from than the view's origin, if a stride along its limits leads to one.

    A straight stride leaves a curved constraint, so points are compared by the Lagrangian.
    """
    if not len(view.start):
        return None
    prices, directions = _binding(view)
    is_priced = view.is_equality | (prices > 0)

    def merit(z: Array) -> float:
        margins = view.margins(z)
        return np.inf if (margins[~is_priced] < -FEASIBLE).any() else view.cost(z) - float(prices @ margins)

    if len(directions) > 1:  # A product such as x * y is flat along each axis.
        directions = np.vstack([directions, directions.sum(axis=0)])
    strides = _STRIDE * np.vstack([directions, -directions])
    view.points(view.start + strides)
    stride = min(strides, key=lambda each: merit(view.start + each), default=None)
    if stride is None or merit(view.start + stride) >= merit(view.start) - least_gain / view.cost_scale:
        return None
    for _ in range(_MOST_TENFOLDS):
        near, far = view.start + stride, view.start + 10 * stride
        if not (view.point(near).is_feasible and view.point(far).is_feasible and merit(far) < merit(near)):
            break
        stride = 10 * stride
    return view.point(view.start + stride)


def _binding(view: View) -> tuple[Array, Array]:
    """Each constraint's multiplier, and a row for each direction that no constraint or bound holds back."""
    z, count = view.start, len(view.is_equality)
    axes = np.eye(len(z))
    margins = np.concatenate([view.margins(z), z - view.low, view.high - z])
    is_equality = np.pad(view.is_equality, (0, 2 * len(z)))
    if not count and (margins > _TOUCHING).all():
        return np.zeros(0), axes
    normals = np.vstack([view.margin_slopes(z), axes, -axes])
    lengths = np.linalg.norm(normals, axis=1)
    touched = (lengths > 0) & (is_equality | (margins <= _TOUCHING * lengths))
    if not touched.any():
        return np.zeros(count), axes
    units, is_two_sided = normals[touched] / lengths[touched, None], is_equality[touched]
    weights, _ = nnls(np.vstack([units, -units[is_two_sided]]).T, view.gradient(z), maxiter=30 * len(margins))
    weights, opposed = np.split(weights, [len(units)])
    weights[is_two_sided] -= opposed
    prices = np.zeros(len(margins))
    prices[touched] = weights / lengths[touched]
    holding = units[is_two_sided | (weights > 0)]
    return prices[:count], null_space(holding, rcond=_TOUCHING).T if len(holding) else axes
