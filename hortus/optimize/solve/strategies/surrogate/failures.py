"""Keeping steps away from where the functions fail."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region

_NEAR = 3
_REMEMBERED = 6
_SAFE_SHARE = 0.3  # A step may go this far into the gap between the points that work and those that fail.
_PRICE_OF_A_MISTAKE = 1e3


class Fence(NamedTuple):
    """A plane with the points that work on one side. `normal` has length 1, in a region's offsets."""

    region: Region
    normal: Array
    distance: float

    def excess(self, u: Array) -> float:
        """Returns how many radii `u` lies on the side of the failures."""
        return float(self.region.offsets(u[None])[0] @ self.normal - self.distance)

    @property
    def slopes(self) -> Array:
        """The gradient of `excess` in the ordered coordinates."""
        radii = self.region.radii[self.region.space.ordered]
        return np.asarray(self.normal[: len(radii)] / radii)


def fence_of(seen: Observations, region: Region) -> Fence | None:
    """Returns a fence if one of the latest points near the region failed.

    It is forgotten after a few points that work, since a failure may have been bad luck. Of the planes that
    separate the points, it takes one that involves few variables, as the cause of a failure usually does.
    """
    offsets, fails = region.offsets(seen.us), np.array([bool(point.failure) for point in seen.points])
    distances = np.abs(offsets[:, : region.space.ordered.sum()]).max(axis=1, initial=0)
    if not fails[distances < _NEAR][-_REMEMBERED:].any():
        return None
    nearest = np.argsort(distances, kind="stable")[: 6 * region.space.size + 10]
    offsets, sides = offsets[nearest], np.where(fails[nearest], 1.0, -1.0)
    # This is a support vector machine with an L1 norm. A far point counts less, as the true border may be curved.
    signed, size = sides[:, None] * offsets, offsets.shape[1]
    prices = _PRICE_OF_A_MISTAKE / np.maximum(distances[nearest], 1) ** 2
    found = linprog(
        np.concatenate([np.ones(2 * size), [0, 0], prices]),
        A_ub=np.c_[-signed, signed, sides, -sides, -np.eye(len(sides))],
        b_ub=-np.ones(len(sides)),
    )
    if not found.success or found.x is None:
        return None
    normal, middle = found.x[:size] - found.x[size : 2 * size], found.x[2 * size] - found.x[2 * size + 1]
    if (length := float(np.linalg.norm(normal))) < 1e-9:
        return None
    return Fence(region, normal / length, max(float(middle - 1 + 2 * _SAFE_SHARE) / length, 0))
