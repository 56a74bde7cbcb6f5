"""The functions from which a model is built: a radial kernel at each point, and a linear tail."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.space import Region


class Kernel(NamedTuple):
    """A Gaussian that falls at the rate `decay`, or with none the cube of the distance.

    quadratic: the weight of a further term. If it is heavy, the model is as near to a quadratic as the points allow.
    """

    decay: float = 0.0
    quadratic: float = 0.0

    def radial(self, distances: Array) -> tuple[Array, Array]:
        """Returns the values, and their derivatives divided by the distances."""
        if not self.decay:
            return distances**3, 3 * distances
        values = np.exp(-self.decay * distances**2) / self.decay**2
        return values, -2 * self.decay * values


CUBIC, QUADRATIC, GAUSSIAN, WIDE_GAUSSIAN = (
    Kernel(),
    Kernel(quadratic=100),
    Kernel(decay=1),
    Kernel(decay=0.15),
)


class Basis:
    """`size` functions around the points `us`. With `is_log`, they take the logarithms of the positive variables."""

    def __init__(self, region: Region, us: Array, is_log: bool, kernel: Kernel) -> None:
        space, self._region, self._kernel = region.space, region, kernel
        self._ordered = space.ordered
        self._centre, self._radii = region.centre[space.ordered], region.radii[space.ordered]
        self._is_log = (np.isfinite(space.offsets) & is_log)[space.ordered]
        self._sizes = np.where(self._is_log, (region.centre + space.offsets)[space.ordered], 1)
        nodes = region.offsets(us)
        nodes[:, : len(self._centre)] = self._features(us[:, space.ordered])[0]
        self._reach = max(float(np.linalg.norm(nodes, axis=1).max()), 1e-9)
        self._nodes = nodes = nodes / self._reach
        self.size = len(nodes) + 1 + nodes.shape[1]
        tail = np.c_[np.ones(len(nodes)), nodes]
        kernels = kernel.radial(cdist(nodes, nodes))[0] + kernel.quadratic * (nodes @ nodes.T) ** 2
        # The small diagonal keeps the tail determined when the points do not span every direction.
        self._system = np.block([[kernels, tail], [tail.T, -1e-14 * np.eye(tail.shape[1])]])

    def inverse(self, nugget: float) -> Array:
        """Returns the matrix that turns the values at the points into coefficients. A larger nugget smooths more."""
        count = len(self._nodes)
        system = self._system + np.diag(nugget * (np.arange(self.size) < count))
        try:
            return np.asarray(np.linalg.inv(system)[:, :count])
        except np.linalg.LinAlgError:
            return np.asarray(np.linalg.pinv(system)[:, :count])

    def at(self, u: Array) -> tuple[Array, Array]:
        """Returns each function's value, and its gradient in the ordered coordinates."""
        point, slopes = self._features(u[self._ordered])
        count, nodes, weight = len(point), self._nodes, self._kernel.quadratic
        if count < len(u):
            point = np.concatenate([point, self._region.offsets(u[None])[0, count:]])
        point = point / self._reach
        offsets = point - nodes
        radial, rates = self._kernel.radial(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))
        gradients = rates[:, None] * offsets
        if weight:
            products = nodes @ point
            radial, gradients = (
                radial + weight * products**2,
                gradients + 2 * weight * products[:, None] * nodes,
            )
        gradients = np.concatenate([gradients[:, :count], np.eye(1 + len(point), count, -1)])
        return np.concatenate([radial, [1], point]), gradients * (slopes / self._reach)

    def _features(self, us: Array) -> tuple[Array, Array]:
        """Returns the ordered coordinates in radii from the centre, and their derivatives."""
        offsets = us - self._centre
        if not self._is_log.any():
            return offsets / self._radii, 1 / self._radii
        ratios = np.where(self._is_log, np.maximum(1 + offsets / self._sizes, 1e-300), 1)
        features = np.where(self._is_log, self._sizes * np.log(ratios), offsets)
        return features / self._radii, 1 / ratios / self._radii
