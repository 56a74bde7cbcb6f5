"""Small experiments on the functions themselves: whether they are noisy, and whether each variable matters."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.landscape import Array, BudgetSpent, Landscape

_NUDGE = 1e-12
_LEAST_NOISE = 1e-7
_REPEATS = 4
_WIDE = 1e-2


def noise_at(landscape: Landscape, point: Point) -> float | None:
    """Returns the outputs' relative noise, if a tiny move of the point changes them."""
    x, problem = np.array(point.x), landscape.problem
    can_move = (landscape.high > landscape.low) & [not each.is_discrete for each in problem.all_variables]
    nudge = (_NUDGE * np.abs(x) + 1e-100) * _inwards(landscape, x) * can_move
    if point.failure or not nudge.any():
        return None
    # An output that is near zero here says nothing of its size, so its sizes elsewhere count too.
    sizes = np.abs([_outputs(each) for each in landscape.seen.values() if not each.failure])
    scales = np.maximum(np.maximum(np.abs(_outputs(point)), np.median(sizes, axis=0)), 1e-300)
    constraints = slice(1, len(point.values))
    scales[constraints] = np.maximum(scales[constraints], [each.scale for each in problem.constraints])
    rows, noise = [_outputs(point)], None
    with suppress(BudgetSpent):
        for count in range(1, _REPEATS):
            if (other := landscape.point(x + count * nudge)).failure:
                break
            rows.append(_outputs(other))
            # A function may jump at the point itself, so from the second repeat on, only the repeats are compared.
            deviations = np.std(rows[1:] if count > 1 else rows, axis=0, ddof=1)
            is_noisy = deviations > np.maximum(_LEAST_NOISE * scales, 100 * _NUDGE * sizes.max(axis=0))
            if not is_noisy.any():
                return None
            noise = min(float(np.median((deviations / scales)[is_noisy])), 0.5)
    return noise


def idle_variables(landscape: Landscape, base: Point | None = None) -> list[int]:
    """Returns the variables that changed no output wherever they alone were changed, in at least two places.

    base: a point from which to move each suspect far, if that is not certain yet. Each costs one point.
    """
    suspects = _suspects(landscape)
    if (
        base
        and not base.failure
        and (unsure := [place for place, is_sure in suspects.items() if not is_sure])
    ):
        with suppress(BudgetSpent):
            landscape.points(_moved(landscape, base, place) for place in unsure)
        suspects = _suspects(landscape)
    return [place for place, is_sure in suspects.items() if is_sure]


def _suspects(landscape: Landscape) -> dict[int, bool]:
    """Returns each variable that has changed nothing so far, and whether the evidence is enough."""
    points = [each for each in landscape.seen.values() if not each.failure]
    if len(points) < 2:
        return {}
    xs, outputs, suspects = np.array([each.x for each in points]), list(map(_outputs, points)), {}
    # Points that differ in one variable have the same sum of hashes over all the others.
    bits = xs.view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=xs.shape[1], dtype=np.uint64) | np.uint64(1)
    hashes = (bits ^ (bits >> np.uint64(31))) * factors
    hashes ^= hashes >> np.uint64(29)
    totals, sizes = hashes.sum(axis=1), _sizes(landscape, xs[0])
    for place in range(xs.shape[1]):
        lines = defaultdict(list)
        for row, others in enumerate((totals - hashes[:, place]).tolist()):
            lines[others].append(row)
        groups = [rows for rows in lines.values() if len(rows) > 1]
        if groups and all(outputs[row] == outputs[rows[0]] for rows in groups for row in rows):
            is_wide = any(np.ptp(xs[rows, place]) >= _WIDE * sizes[place] for rows in groups)
            suspects[place] = is_wide and (len(groups) > 1 or xs.shape[1] == 1)
    return suspects


def _moved(landscape: Landscape, base: Point, place: int) -> Array:
    x = np.array(base.x)
    direction = _inwards(landscape, x)[place]
    if landscape.problem.all_variables[place].is_discrete:
        x[place] = (landscape.high if direction > 0 else landscape.low)[place]
    else:
        x[place] += direction * _sizes(landscape, x)[place] / 3
    return x


def _outputs(point: Point) -> tuple[float, ...]:
    return point.values + point.costs[1:]


def _sizes(landscape: Landscape, x: Array) -> Array:
    widths = landscape.high - landscape.low
    return np.where(np.isfinite(widths), widths, np.maximum(np.abs(x), 1))


def _inwards(landscape: Landscape, x: Array) -> Array:
    return np.where(landscape.high - x >= x - landscape.low, 1.0, -1.0)
