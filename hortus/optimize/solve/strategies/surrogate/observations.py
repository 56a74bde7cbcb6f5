"""The evaluated points as arrays, and the models that are fitted to the nearest of them."""

from collections.abc import Iterable

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.landscape import Array, Landscape
from hortus.optimize.solve.strategies.surrogate.model import Model
from hortus.optimize.solve.strategies.surrogate.space import Region, Space
from hortus.optimize.solve.tolerances import with_tolerances

_LARGEST = 1e150
_NOISY_POINTS = 60
_LEAST_GAP = 1e-3


class Observations:
    """Every point that the landscape has seen. A row of outputs has the costs, and then the constraints.

    Each constraint is signed so that it must not exceed its entry of `limits`. A cost's entry is NaN.
    noise: the outputs' relative noise, or 0.
    """

    def __init__(self, landscape: Landscape, space: Space) -> None:
        self.landscape, self.space, problem = landscape, space, landscape.problem
        self.noise = problem.noise or 0.0
        self.costs = len(problem.objectives)
        self._signs = np.array([-1.0 if each.relation == ">=" else 1.0 for each in problem.constraints])
        self.limits = np.r_[[np.nan] * self.costs, self._signs * [each.value for each in problem.constraints]]
        self.is_equality = np.array(
            [False] * self.costs + [it.relation == "==" for it in problem.constraints]
        )
        self.points: list[Point] = []
        self.us, self._rows = np.empty((0, space.size)), np.empty((0, len(self.limits)))
        self._works = np.empty(0, bool)
        self.update()

    def update(self) -> None:
        if new := list(self.landscape.seen.values())[len(self.points) :]:
            self.points += new
            self.us = np.vstack([self.us, self.space.u([each.x for each in new])])
            self._rows = np.vstack([self._rows, *map(self.row, new)])
            self._works = np.r_[self._works, [not each.failure for each in new]]

    def set_tolerances(self) -> None:
        self.landscape.judge_again(with_tolerances(self.landscape.problem, self.points, self.noise))
        self.points = list(self.landscape.seen.values())[: len(self.points)]

    def evaluate(self, us: Iterable[Array]) -> list[Point]:
        points = self.landscape.points(map(self.space.x, us))
        self.update()
        return points

    def u(self, point: Point) -> Array:
        return np.asarray(self.space.u([point.x])[0])

    def row(self, point: Point) -> Array:
        if point.failure:
            return np.full(len(self.limits), np.nan)
        return np.asarray(np.clip(np.r_[point.costs, self._signs * point.values[1:]], -_LARGEST, _LARGEST))

    def is_known(self, u: Array) -> bool:
        return self.space.x(u) in self.landscape.seen

    def working(self) -> Array:
        """Returns the points at which the functions work."""
        return np.asarray(self.us[self._works])

    def model(self, region: Region) -> Model:
        count = _NOISY_POINTS + 10 * self.space.size if self.noise else 4 * self.space.size + 6
        near = self._nearest(np.flatnonzero(self._works), region, count)
        return Model(region, self.us[near], self._rows[near], self.limits, noise=self.noise)

    def _nearest(self, among: np.ndarray, region: Region, count: int) -> list[int]:
        """Leaves out a point that nearly repeats a nearer one, as a finite difference does, unless there is noise."""
        offsets = region.offsets(self.us[among])
        distances = np.linalg.norm(offsets, axis=1)
        order = np.argsort(distances, kind="stable")
        if self.noise:
            return list(among[order[:count]])
        kept: list[int] = []
        for place in order:
            gap = np.linalg.norm(offsets[kept] - offsets[place], axis=1).min(initial=np.inf)
            if gap > _LEAST_GAP * max(distances[place], 1):
                kept.append(place)
            if len(kept) == count:
                break
        return list(among[kept])
