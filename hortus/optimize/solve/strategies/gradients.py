"""One Jacobian for the objective and the constraints: the user's gradients, or differences in one batch."""

from decimal import Decimal
from typing import NamedTuple

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.landscape import Array, Landscape

FINE = float(np.sqrt(np.finfo(float).eps))
STEPS = (FINE, 1e-4, 1e-2, 1e-1)
"""Relative to each variable. The first is one-sided; the others, for rounded output, go both ways."""

_CLEAR = 100  # A difference of fewer units in the last place says little about the slope.
_NEARLY_ACTIVE = 1e-3


class Slopes(NamedTuple):
    """`is_blurred`: the objective, or a constraint that matters here, changed too little to be measured."""

    jacobian: Array
    is_blurred: bool = False


def slopes(landscape: Landscape, point: Point, sizes: Array, step: float) -> Slopes:
    outputs = landscape.problem.outputs
    jacobian = np.zeros((len(outputs), len(point.x)))
    if point.failure:
        return Slopes(jacobian)
    unknown = []
    for row, output in enumerate(outputs):
        if (gradient := landscape.own_gradient(output, point.x)) is None:
            unknown.append(row)
        else:
            jacobian[row] = gradient
    if not unknown:
        return Slopes(jacobian)
    (ahead, at_ahead), (behind, at_behind) = _neighbours(landscape, point, unknown, sizes, step)
    spans = (ahead - behind)[:, None]
    jacobian[unknown] = np.where(spans != 0, (at_ahead - at_behind) / spans, 0).T
    blurred = (
        _matters(landscape, point, row) and _is_blurred(at_ahead[:, column], at_behind[:, column])
        for column, row in enumerate(unknown)
    )
    return Slopes(jacobian, any(blurred))


def fetch_with_neighbours(landscape: Landscape, x: Array, sizes: Array, step: float) -> None:
    """Evaluate a point in one batch with its differences, where its slopes are sure to be asked for."""
    landscape.points([x, *_one_by_one(x, x + _reach(landscape, x, sizes, step))])


def _reach(landscape: Landscape, x: Array, sizes: Array, step: float) -> Array:
    """Each variable's step: forward, unless a bound is in the way and there is more room behind."""
    reach = step * np.maximum(sizes, np.abs(x))
    is_cramped = (x + reach > landscape.high) & (x - landscape.low > landscape.high - x)
    return np.where(is_cramped, -reach, reach)


def _one_by_one(x: Array, moved: Array) -> Array:
    return np.where(np.eye(len(x), dtype=bool), moved, x)


def _neighbours(
    landscape: Landscape, point: Point, rows: list[int], sizes: Array, step: float
) -> list[tuple[Array, Array]]:
    """For each of two sides, where each variable was moved to and the values there.

    A side that is not needed, or on which a function fails, is the point itself.
    """
    x, here = np.array(point.x), np.array(point.values)[rows]
    outputs = [landscape.problem.outputs[row] for row in rows]
    reach, sides, wanted = _reach(landscape, x, sizes, step), [], np.ones(len(x), bool)
    for shift in (reach, -reach):
        moved = np.where(wanted, np.clip(x + shift, landscape.low, landscape.high), x)
        values = landscape.values(_one_by_one(x, moved), outputs)
        failed = np.asarray(np.isnan(values).any(axis=1))
        sides.append((np.where(failed, x, moved), np.where(failed[:, None], here, values)))
        wanted = failed | (step != FINE)
    return sides


def _matters(landscape: Landscape, point: Point, row: int) -> bool:
    if row == 0:
        return True
    constraint, value = landscape.problem.constraints[row - 1], point.values[row]
    return (
        constraint.violation(value) > 0 or abs(value - constraint.value) <= _NEARLY_ACTIVE * constraint.scale
    )


def _is_blurred(ahead: Array, behind: Array) -> bool:
    return bool(np.abs(ahead - behind).max() <= _CLEAR * _last_place(np.concatenate([ahead, behind])))


def _last_place(values: Array) -> float:
    """The grid on which these numbers lie: that of their decimals, of float32, or of float64."""
    single = values.astype(np.float32)
    binary = np.spacing(np.abs(single if (single == values).all() else values).max())
    decimal = min(int(Decimal(repr(value)).as_tuple().exponent) for value in values.tolist())
    return max(float(binary), 10.0**decimal)
