"""The next point: the optimum of the model within a region."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.failures import fence_of
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region, with_value

_KEPT = 1e-6
_FENCE_WEIGHT = 10.0  # Where not all can be kept, the constraints give way to the fence.
_LEAST_WEIGHT, _UNKNOWN_WEIGHT = 0.5, 10.0

_DOUBTS_INSIDE = 2.0
"""With noise, a step aims so many standard errors inside each inequality."""

_minimize: Any = minimize  # Its stubs take each method by its literal name.


class Step(NamedTuple):
    """`violation` and `cost` are the model's, and `weights` price each constraint's violation in units of the cost."""

    u: Array
    violation: float
    cost: float
    weights: Array

    @property
    def is_feasible(self) -> bool:
        return self.violation <= _KEPT

    @property
    def rank(self) -> tuple[float, float]:
        return max(self.violation, _KEPT), self.cost


class Subproblem:
    """The problem on the model of a region. Each output is scaled so that it changes by about 1 over a radius.

    cost: which of the costs is minimised.
    caps: an upper limit for each cost, or NaN.
    margins: how far inside each inequality a step aims, in warped units. They may be changed between solves.
    """

    def __init__(self, seen: Observations, region: Region, cost: int = 0, caps: Array | None = None) -> None:
        self.region, self._space, self._cost = region, seen.space, cost
        self.model, self.fence = seen.model(region), fence_of(seen, region)
        limits = seen.limits if caps is None else np.r_[caps, seen.limits[seen.costs :]]
        self._rows = np.flatnonzero(np.isfinite(limits))
        self._is_equality = seen.is_equality[self._rows]
        values, slopes = self.model(region.centre)
        self._zeros = np.where(np.isfinite(limits), self.model.warp(limits), values)
        lengths = np.linalg.norm(slopes * region.radii[self._space.ordered], axis=1)
        least = [1e-4 * np.abs(values - self._zeros), 1e-3 * self.model.errors, 1e-12 * np.abs(values)]
        self.scales = np.max([lengths, *least], axis=0)
        self.scales[self.scales == 0] = 1
        self.margins = self._safety = _DOUBTS_INSIDE * self.model.doubts(region.centre)

    def violation(self, warped: Array) -> float:
        return float(np.linalg.norm(self._violations(warped)))

    def merit(self, warped: Array, step: Step | None = None) -> float:
        """Returns how good these outputs are, lowest best. If even `step` is not feasible, only violation counts."""
        if step and not step.is_feasible:
            return self.violation(warped)
        penalties = self._violations(warped) * (step.weights if step else 1)
        return float(((warped - self._zeros) / self.scales)[self._cost] + penalties.sum())

    def solve(self, reach: float = 1.0, *, pinned: bool = False) -> Step:
        """Returns the best step of up to `reach` radii. With `pinned`, the categories stay as they are."""
        best = self._rounded(self.region.centre, reach)
        for place in () if pinned else np.flatnonzero(~self._space.ordered).tolist():
            starts = [with_value(best.u, place, choice) for choice in self._space.neighbours(best.u, place)]
            best = min(best, *(self._rounded(start, reach) for start in starts), key=attrgetter("rank"))
        return best

    def predict(self, u: Array) -> tuple[Array, Array]:
        """Returns the cost and then each constraint's excess over the step's aim, and their gradients."""
        values, slopes = self.model(u)
        rows = np.concatenate([[self._cost], self._rows])
        values = (values - self._zeros)[rows]
        values[1:] += np.where(self._is_equality, 0, self.margins[self._rows])
        values, slopes = values / self.scales[rows], slopes[rows] / self.scales[rows, None]
        if self.fence:
            return np.append(values, _FENCE_WEIGHT * self.fence.excess(u)), np.vstack(
                [slopes, _FENCE_WEIGHT * self.fence.slopes]
            )
        return values, slopes

    def _violations(self, warped: Array) -> Array:
        """With noise, a point just inside a limit is no safer than the model is sure."""
        excesses = (warped - self._zeros)[self._rows]
        misses = np.where(
            self._is_equality, np.abs(excesses), np.maximum(excesses + self._safety[self._rows], 0)
        )
        return np.asarray(misses / self.scales[self._rows])

    def _rounded(self, start: Array, reach: float) -> Step:
        """Solves with the integers relaxed. Then fixes one after another, on the better side, and solves again."""
        space = self._space
        low, high = (np.where(space.ordered, bound, start) for bound in self.region.box(reach))
        step = _Relaxation(self, self._is_equality, start, low, high).solve()
        for place in np.flatnonzero(space.ordered & ~space.continuous).tolist():
            options = []
            for value in (values := space.roundings(step.u, place)):
                u, *box = (with_value(each, place, value) for each in (step.u, low, high))
                found = _Relaxation(self, self._is_equality, u, *box).solve() if len(values) > 1 else None
                options.append((found or step._replace(u=u), box))
            step, (low, high) = min(options, key=lambda option: option[0].rank)
        return step


class _Relaxation:
    """A subproblem as SciPy sees it: the coordinates that can move, in radii from the centre. They are called `t`."""

    def __init__(
        self, problem: Subproblem, is_equality: np.ndarray, start: Array, low: Array, high: Array
    ) -> None:
        self._problem, self._u, self._moves = problem, np.clip(start, low, high), high > low
        self._origin, self._radii = problem.region.centre[self._moves], problem.region.radii[self._moves]
        self._start, *bounds = (
            (each[self._moves] - self._origin) / self._radii for each in (self._u, low, high)
        )
        self._bounds = list(zip(*bounds, strict=True))
        self._columns = self._moves[problem.region.space.ordered]
        self._latest: tuple[bytes, Array, Array] | None = None
        self._count = len(is_equality)  # A fence may follow as one more inequality.
        self._is_equality = np.pad(is_equality, (0, len(self._at(self._start)[0]) - 1 - self._count))

    def solve(self) -> Step:
        """Returns the optimum, or else the point that is nearest to being feasible."""
        if not len(self._start):
            return self._step(self._start)
        if (step := self._descend(self._start)).is_feasible:
            return step
        options = {"maxiter": 50, "ftol": 1e-14}
        found = _minimize(
            self._squares, self._start, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        nearest = found.x if np.isfinite(found.x).all() else self._start
        if (step := self._step(nearest)).violation > 100 * _KEPT:
            return step
        return min(step._replace(violation=0.0), self._descend(nearest), key=attrgetter("rank"))

    def _descend(self, start: Array) -> Step:
        groups = {"eq": 1 + np.flatnonzero(self._is_equality), "ineq": 1 + np.flatnonzero(~self._is_equality)}
        constraints = [
            {
                "type": kind,
                "fun": lambda t, r=rows: -self._at(t)[0][r],
                "jac": lambda t, r=rows: -self._at(t)[1][r],
            }
            for kind, rows in groups.items()
            if len(rows)
        ]
        found = _minimize(
            lambda t: self._at(t)[0][0],
            start,
            jac=lambda t: self._at(t)[1][0].copy(),
            method="SLSQP",
            bounds=self._bounds,
            constraints=constraints,
            options={"maxiter": 40, "ftol": 1e-9},
        )
        multipliers = np.zeros(len(self._is_equality))
        multipliers[np.concatenate([*groups.values()]) - 1] = np.nan_to_num(
            found.multipliers[: len(multipliers)]
        )
        step = self._step(found.x if np.isfinite(found.x).all() else start)
        return step._replace(weights=np.maximum(2 * np.abs(multipliers[: self._count]), _LEAST_WEIGHT))

    def _squares(self, t: Array) -> tuple[float, Array]:
        values, slopes = self._at(t)
        misses = np.where(self._is_equality, values[1:], np.maximum(values[1:], 0))
        return float(misses @ misses), 2 * misses @ slopes[1:]

    def _step(self, t: Array) -> Step:
        weights = np.full(self._count, _UNKNOWN_WEIGHT)
        return Step(self._point(t), self._squares(t)[0] ** 0.5, float(self._at(t)[0][0]), weights)

    def _point(self, t: Array) -> Array:
        u = self._u.copy()
        u[self._moves] = self._origin + t * self._radii
        return u

    def _at(self, t: Array) -> tuple[Array, Array]:
        if self._latest is None or self._latest[0] != t.tobytes():
            values, slopes = self._problem.predict(self._point(t))
            self._latest = t.tobytes(), values, slopes[:, self._columns] * self._radii
        return self._latest[1:]
