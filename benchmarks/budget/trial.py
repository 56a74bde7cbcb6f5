"""One run of a method on a problem: it counts the points, adds the noise, and judges by the true values."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

FEASIBLE = 1e-4

X = tuple[float, ...]
Outputs = tuple[list[float], list[float]]


class Stop(Exception):
    """The budget is spent, or the optimum has been reached and further points would change no figure."""


class Trial:
    """`seed` also chooses the start: the middle of the box, or a random point."""

    def __init__(
        self,
        function: Callable,
        bounds: Sequence[tuple[float, float]],
        *,
        seed: int,
        budget: int,
        integers: Sequence[int] = (),
        optimum: float | None = None,
        noise: float = 0.0,
    ) -> None:
        self.bounds, self.seed, self.budget, self.integers, self.noise = bounds, seed, budget, integers, noise
        self._function, self._optimum, self._rng = function, optimum, np.random.default_rng(7 + seed)
        low, high = np.array(bounds, float).T
        start = low + (high - low) * (np.random.default_rng(100 + seed).random(len(low)) if seed else 0.5)
        self.start = tuple(float(round(x) if place in integers else x) for place, x in enumerate(start))
        self.objectives, self.constraints = map(len, self._true(self.start))
        self.measured: dict[X, Outputs] = {}

    def __call__(self, x: X) -> Outputs:
        """Returns the costs and the constraints. Noise multiplies each response, which is 1 + g for a constraint."""
        if x not in self.measured:
            has_arrived = self.measured and not self.noise and self.gap(next(reversed(self.measured))) <= 1e-4
            if has_arrived or len(self.measured) == self.budget:
                raise Stop
            costs, excesses = self._true(x)
            costs = [cost * (1 + self.noise * self._rng.normal()) for cost in costs]
            self.measured[x] = costs, [g + (1 + g) * self.noise * self._rng.normal() for g in excesses]
        return self.measured[x]

    def gap(self, x: X | None) -> float:
        """Returns how far the true cost is above the optimum, relatively, or infinity if `x` is not feasible."""
        if x is None or self._optimum is None or max(self._true(x)[1]) > FEASIBLE:
            return np.inf
        return (self._true(x)[0][0] - self._optimum) / abs(self._optimum)

    def best_measured(self) -> X | None:
        return min(self._feasible(), key=lambda x: self.measured[x][0], default=None)

    def hypervolume(self, reference: tuple[float, float]) -> float:
        """Returns the share of the box from zero to `reference` that the feasible points dominate."""
        area, least = 0.0, reference[1]
        for first, second in sorted(self.measured[x][0] for x in self._feasible()):
            if first < reference[0] and second < least:
                area, least = area + (reference[0] - first) * (least - second), second
        return area / (reference[0] * reference[1])

    def _feasible(self) -> Iterator[X]:
        return (x for x, (_, excesses) in self.measured.items() if max(excesses, default=0) <= FEASIBLE)

    def _true(self, x: X) -> Outputs:
        costs, excesses = self._function(np.array(x))
        return np.atleast_1d(costs).tolist(), list(map(float, excesses))
