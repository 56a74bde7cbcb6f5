"""The coordinates in which the surrogate searches. They are called `u`, and each runs from 0 to 1 over its range."""

from collections.abc import Sequence

import numpy as np

from hortus.optimize.solve.formulation import X
from hortus.optimize.solve.strategies.landscape import Array, Landscape

_CATEGORY_DISTANCE = 0.3
_MOST_SHRINKAGE = 5
_FLOOR_SIZES = 3


class Space:
    """The variables that are free to move. One without two finite bounds gets a range from the size of its start.

    A category's `u` is the place of its choice. `ordered` marks all the other variables.
    """

    def __init__(self, landscape: Landscape) -> None:
        problem, self._free = landscape.problem, landscape.high > landscape.low
        self._start = np.array(problem.start)
        self.variables = [
            each for each, is_free in zip(problem.all_variables, self._free, strict=True) if is_free
        ]
        self.size = len(self.variables)
        self.ordered = np.array([not each.is_categorical for each in self.variables], bool)
        self.continuous = np.array([not each.is_discrete for each in self.variables], bool)
        start, low, high = (each[self._free] for each in (self._start, landscape.low, landscape.high))
        self._bounds = low, high
        self._is_log = np.array([each.log for each in self.variables], bool)
        reach = 2 * np.maximum(np.abs(start), 1)
        first = self._warped(np.where(np.isfinite(low), low, start - reach))
        last = self._warped(np.where(np.isfinite(high), high, start + reach))
        self._origin, self._width = np.where(self.ordered, first, 0), np.where(self.ordered, last - first, 1)
        self.low, self.high = ((self._warped(bound) - self._origin) / self._width for bound in (low, high))
        # For a positive variable, x is proportional to u + offset. The offset is NaN for the others.
        self.offsets = np.where(self.ordered & ~self._is_log & (low > 0), self._origin / self._width, np.nan)

    def u(self, xs: Sequence[X]) -> Array:
        return np.asarray((self._warped(np.array(xs)[:, self._free]) - self._origin) / self._width)

    def x(self, u: Array) -> X:
        """Returns the nearest point that the problem allows."""
        numbers = self._numbers(u)
        for place in np.flatnonzero(~self.continuous).tolist():
            number = numbers[place]
            numbers[place] = min(self._around(place, number), key=lambda it: abs(it - number))
        x = self._start.copy()
        x[self._free] = numbers
        return tuple((x + 0.0).tolist())

    def snapped(self, u: Array) -> Array:
        return np.asarray(self.u([self.x(u)])[0])

    def roundings(self, u: Array, place: int) -> list[float]:
        """Returns the allowed values of a discrete coordinate on both sides of `u`, or the one that it has."""
        return [self._u_of(place, number) for number in self._around(place, self._numbers(u)[place])]

    def neighbours(self, u: Array, place: int) -> list[float]:
        """Returns the next values of a discrete coordinate on both sides, or for a category all the others."""
        variable, number = self.variables[place], np.array(self.x(u))[self._free][place]
        levels = variable.levels or [it for it in (number - 1, number, number + 1) if self._allows(place, it)]
        at = levels.index(number)
        others = levels if variable.is_categorical else levels[max(at - 1, 0) : at + 2]
        return [self._u_of(place, other) for other in others if other != number]

    def at_fractions(self, fractions: Array) -> Array:
        """Returns the points that lie so far through each range."""
        counts = [len(each.choices) for each in self.variables]
        return np.where(self.ordered, fractions, np.floor(fractions * counts))

    def _warped(self, numbers: Array) -> Array:
        return np.where(self._is_log, np.log(numbers), numbers)

    def _numbers(self, u: Array) -> Array:
        warped, (low, high) = self._origin + u * self._width, self._bounds
        numbers = np.clip(np.where(self._is_log, np.exp(warped), warped), low, high)
        # Rounding must not keep a variable just off its bound.
        return np.where(u <= self.low + 1e-13, low, np.where(u >= self.high - 1e-13, high, numbers))

    def _u_of(self, place: int, number: float) -> float:
        return float(
            ((np.log(number) if self._is_log[place] else number) - self._origin[place]) / self._width[place]
        )

    def _allows(self, place: int, number: float) -> bool:
        return bool(self._bounds[0][place] <= number <= self._bounds[1][place])

    def _around(self, place: int, number: float) -> list[float]:
        levels = self.variables[place].levels or [np.floor(number), np.ceil(number)]
        nearest = min(levels, key=lambda level: abs(level - number))
        if abs(nearest - number) <= 1e-9 * max(abs(number), levels[-1] - levels[0]):
            return [nearest]
        return [max(it for it in levels if it <= number), min(it for it in levels if it >= number)]


class Region:
    """A box around `centre`. A discrete coordinate's radius always reaches its next value.

    floor: the part of `radius` that is there only for the sake of noise. A small positive variable needs less of it.
    """

    def __init__(self, space: Space, centre: Array, radius: float, floor: float = 0) -> None:
        radii = radius - floor * (1 - np.fmin(_FLOOR_SIZES * (centre + space.offsets), 1))
        self.space, self.centre, self.radii = space, centre, np.where(space.ordered, radii, 1.0)
        for place in np.flatnonzero(space.ordered & ~space.continuous).tolist():
            self.radii[place] = max(
                radius, *(abs(it - centre[place]) for it in space.neighbours(centre, place))
            )
        self._apart = max(_CATEGORY_DISTANCE / radius, 1)
        self._others = {
            place: space.neighbours(centre, place) for place in np.flatnonzero(~space.ordered).tolist()
        }

    def offsets(self, us: Array) -> Array:
        """Returns each point's offset from the centre in radii, with a column for each other choice of a category."""
        choices = (self._apart * (us[:, place, None] == others) for place, others in self._others.items())
        return np.hstack([((us - self.centre) / self.radii)[:, self.space.ordered], *choices])

    def length(self, u: Array) -> float:
        return float(np.abs(self.offsets(u[None])).max())

    def box(self, reach: float) -> tuple[Array, Array]:
        """Returns the bounds of a step of `reach` radii. The categories stay as they are."""
        space, centre = self.space, self.centre
        spans = np.where(space.continuous, reach * self.radii, self.radii) * space.ordered
        # A response may grow without limit as a positive variable nears zero, where no model could follow it.
        least = np.where(
            space.continuous, centre - (centre + space.offsets) * (1 - 1 / _MOST_SHRINKAGE), np.nan
        )
        return np.fmax(np.maximum(centre - spans, space.low), least), np.minimum(centre + spans, space.high)


def with_value(u: Array, place: int, value: float) -> Array:
    changed = u.copy()
    changed[place] = value
    return changed
