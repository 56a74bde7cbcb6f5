"""Logarithmic warps of an output's values, which may make it easier to model."""

from typing import NamedTuple

import numpy as np

from hortus.optimize.solve.strategies.landscape import Array

_POLE_DISTANCES = (0.03, 0.3, 3.0)
_PENALTY = 1.2  # A pole that is taken from the values themselves must predict this much better.


class Warp(NamedTuple):
    """For each output, the logarithm of its distance from a pole. `sides` is 1 above the pole, -1 below, 0 for none."""

    poles: Array
    sides: Array

    def __call__(self, values: Array) -> Array:
        distances = np.maximum(self.sides * (values - self.poles), 1e-300)
        return np.where(self.sides == 0, values, self.sides * np.log(distances))

    def inverse(self, warped: Array) -> Array:
        distances = np.exp(np.minimum(self.sides * warped, 700))
        return np.where(self.sides == 0, warped, self.poles + self.sides * distances)


def candidate_warps(values: Array, limits: Array) -> tuple[Warp, Array]:
    """Returns the candidates, a row each, and a factor on the error of each. It is infinite for one that is unusable.

    The first changes nothing. A pole at zero suits a response, and one at 1 or -1 a constraint that is written as
    `response / limit - 1`. The others lie beyond the values, for any other unit or offset.
    """
    low, high = np.fmin(values.min(axis=0), limits), np.fmax(values.max(axis=0), limits)
    middle, ones = np.median(values, axis=0), np.ones(len(limits))
    fixed = [0 * ones, 0 * ones, -ones, ones]
    beyond = [end + far * (end - middle) for end in (low, high) for far in _POLE_DISTANCES]
    poles = np.array(fixed + beyond)
    sides = np.where(poles < low, 1.0, np.where(poles > high, -1.0, 0.0))
    # A pole that is far away, beside the spread of the values, only loses digits.
    sides[np.abs(poles - middle) >= 1e6 * (high - low)] = sides[0] = 0
    penalties = np.where(sides != 0, np.array([1] * len(fixed) + [_PENALTY] * len(beyond))[:, None], np.inf)
    penalties[0] = 1
    return Warp(poles, sides), penalties
