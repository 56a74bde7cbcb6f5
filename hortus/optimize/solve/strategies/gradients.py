"""The Jacobian of the objective and the constraints, from the user's gradients or from finite differences."""

from decimal import Decimal

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.landscape import Array, Landscape

FINE = float(np.sqrt(np.finfo(float).eps))
STEPS = (FINE, 1e-4, 1e-2, 1e-1)
"""Step sizes, relative to each variable. The first is one-sided. The others are central, for rounded output."""

_MIN_ULPS = 100  # A difference of fewer units in the last place than this is mostly rounding error.
_NEARLY_ACTIVE = 1e-3


def slopes(landscape: Landscape, point: Point, sizes: Array, step: float) -> tuple[Array, bool]:
    """Returns the Jacobian, and whether the objective or an active constraint changed too little to measure."""
    outputs = landscape.problem.outputs
    jacobian = np.zeros((len(outputs), len(point.x)))
    if point.failure:
        return jacobian, False
    unknown = []
    for row, output in enumerate(outputs):
        if (gradient := landscape.own_gradient(output, point.x)) is None:
            unknown.append(row)
        else:
            jacobian[row] = gradient
    if not unknown:
        return jacobian, False
    (ahead, at_ahead), (behind, at_behind) = _neighbours(landscape, point, unknown, sizes, step)
    spans = (ahead - behind)[:, None]
    jacobian[unknown] = np.where(spans != 0, (at_ahead - at_behind) / spans, 0).T
    blurred = (
        _is_active(landscape, point, row) and _is_blurred(at_ahead[:, column], at_behind[:, column])
        for column, row in enumerate(unknown)
    )
    return jacobian, any(blurred)


def fetch_with_neighbours(landscape: Landscape, x: Array, sizes: Array, step: float) -> None:
    """Evaluates a point and its finite-difference neighbours in one batch."""
    landscape.points([x, *_move_each(x, x + _offsets(landscape, x, sizes, step))])


def _offsets(landscape: Landscape, x: Array, sizes: Array, step: float) -> Array:
    """Returns each variable's step. It is forward, unless a bound is in the way and there is more room behind."""
    offsets = step * np.maximum(sizes, np.abs(x))
    is_cramped = (x + offsets > landscape.high) & (x - landscape.low > landscape.high - x)
    return np.where(is_cramped, -offsets, offsets)


def _move_each(x: Array, moved: Array) -> Array:
    return np.where(np.eye(len(x), dtype=bool), moved, x)


def _neighbours(
    landscape: Landscape, point: Point, rows: list[int], sizes: Array, step: float
) -> list[tuple[Array, Array]]:
    """Returns, for the forward and the backward side, each variable's moved position and the values there.

    The point itself stands in for a side that is not needed, or on which a function fails.
    """
    x, here = np.array(point.x), np.array(point.values)[rows]
    outputs = [landscape.problem.outputs[row] for row in rows]
    offsets, sides, wanted = _offsets(landscape, x, sizes, step), [], np.ones(len(x), bool)
    for shift in (offsets, -offsets):
        moved = np.where(wanted, np.clip(x + shift, landscape.low, landscape.high), x)
        values = landscape.values(_move_each(x, moved), outputs)
        failed = np.asarray(np.isnan(values).any(axis=1))
        sides.append((np.where(failed, x, moved), np.where(failed[:, None], here, values)))
        wanted = failed | (step != FINE)
    return sides


def _is_active(landscape: Landscape, point: Point, row: int) -> bool:
    if row == 0:
        return True
    constraint, value = landscape.problem.constraints[row - 1], point.values[row]
    is_near = abs(value - constraint.value) <= _NEARLY_ACTIVE * constraint.scale
    return is_near or constraint.violation(value) > 0


def _is_blurred(ahead: Array, behind: Array) -> bool:
    """Whether the differences are lost in the values' precision: their decimal digits, float32 or float64."""
    values = np.concatenate([ahead, behind])
    single = values.astype(np.float32)
    binary = np.spacing(np.abs(single if (single == values).all() else values).max())
    decimal = min(int(Decimal(repr(value)).as_tuple().exponent) for value in values.tolist())
    return bool(np.abs(ahead - behind).max() <= _MIN_ULPS * max(float(binary), 10.0**decimal))
