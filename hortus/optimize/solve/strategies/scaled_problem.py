"""The problem as SciPy sees it: only the free variables, scaled, and with each constraint as a margin."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.gradients import FINE, fetch_with_neighbours, slopes
from hortus.optimize.solve.strategies.landscape import Array, Landscape

_MANY_TRIALS = 4


class ScaledView:
    """The problem scaled around `origin`. SciPy's variables are called `z`, and the user's are called `x`."""

    def __init__(
        self, landscape: Landscape, origin: Point, *, scaled: bool = True, step: float = FINE
    ) -> None:
        self.landscape, self.origin, self.step, self.is_scaled = landscape, origin, step, scaled
        self.is_blurred = False  # Whether the latest differences were too small to measure.
        self._trials = deque[int](maxlen=3)  # The number of points tried after each recent gradient.
        constraints, widths = landscape.problem.constraints, landscape.high - landscape.low
        self._free = widths > 0
        self._sizes: Array = np.ones(len(widths))
        if scaled:  # Powers of two lose no bits, so the origin maps back to itself exactly.
            least = [0 if each.log else 1 for each in landscape.problem.all_variables]
            sizes = np.minimum(np.maximum(np.abs(origin.x), least), np.where(self._free, widths, 1))
            self._sizes = np.asarray(2.0 ** np.round(np.log2(sizes)))
        self.cost_scale = (abs(origin.cost) or 1.0) if scaled and not origin.failure else 1.0
        self._limits = np.array([each.value for each in constraints])
        self._factors = np.array(
            [(-1 if each.relation == "<=" else 1) / (each.scale if scaled else 1) for each in constraints]
        )
        self.is_equality = np.array([each.relation == "==" for each in constraints], bool)
        self.start, self.low, self.high = map(self._z, (np.array(origin.x), landscape.low, landscape.high))

    @property
    def is_noisy(self) -> bool:
        """Whether a recent line search needed many trials, which suggests noise."""
        return max(self._trials, default=0) >= _MANY_TRIALS

    @property
    def is_lost(self) -> bool:
        """Whether every recent line search needed very many trials."""
        return len(self._trials) == self._trials.maxlen and min(self._trials) >= 2 * _MANY_TRIALS

    def rescale_by_slope(self, *, always: bool) -> None:
        """Scales the cost by its slope, since a cost that is near zero at the origin says nothing of its size."""
        steepest = float(np.abs(self.gradient(self.start)).max())
        if always or self.origin.cost == 0 or steepest > 1e3:
            self.cost_scale *= steepest or 1

    def points(self, zs: Sequence[Array] | Array) -> list[Point]:
        return self.landscape.points(map(self._x, zs))

    def point(self, z: Array) -> Point:
        return self.points([z])[0]

    def cost(self, z: Array) -> float:
        """Returns infinity where any function fails, which makes a method step back."""
        if self._trials:
            self._trials[-1] += 1
        return self.point(z).cost / self.cost_scale

    def cost_before_slopes(self, z: Array) -> float:
        """Returns the cost and prefetches the gradient's points, for methods that always ask for both."""
        outputs = self.landscape.problem.outputs
        if all(self.landscape.own_gradient(output, self.origin.x) is None for output in outputs):
            fetch_with_neighbours(self.landscape, self._x(z), self._sizes, self.step)
        return self.cost(z)

    def margins(self, z: Array) -> Array:
        """Returns each constraint's margin. An inequality holds if it is at least zero, and an equality if zero."""
        point = self.point(z)
        return np.asarray(self._factors * (0 if point.failure else np.array(point.values[1:]) - self._limits))

    def gradient(self, z: Array) -> Array:
        self._trials.append(0)
        gradient: Array = self.landscape.problem.sign * self._jacobian(z)[0] / self.cost_scale
        return gradient

    def margin_slopes(self, z: Array) -> Array:
        return np.asarray(self._factors[:, None] * self._jacobian(z)[1:])

    def bounds(self, *, strictly: bool = False) -> Bounds | None:
        is_bounded = np.isfinite([self.low, self.high]).any()
        return Bounds(self.low, self.high, keep_feasible=strictly) if is_bounded else None

    def constraints(self) -> list[NonlinearConstraint]:
        def of(rows: np.ndarray, most: float) -> NonlinearConstraint:
            return NonlinearConstraint(
                lambda z: self.margins(z)[rows], 0, most, jac=lambda z: self.margin_slopes(z)[rows]
            )

        groups = (self.is_equality, 0), (~self.is_equality, np.inf)
        return [of(rows, most) for rows, most in groups if rows.any()]

    def _x(self, z: Array) -> Array:
        x = np.array(self.origin.x)
        x[self._free] = z * self._sizes[self._free]
        return x

    def _z(self, x: Array) -> Array:
        return np.asarray((x / self._sizes)[self._free])

    def _jacobian(self, z: Array) -> Array:
        jacobian, self.is_blurred = slopes(self.landscape, self.point(z), self._sizes, self.step)
        return (jacobian * self._sizes)[:, self._free]
