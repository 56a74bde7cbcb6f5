"""A local model of every output: radial basis functions, in whichever form predicts that output best.

Engineering responses are often near a power law or a quadratic. So each output chooses between plain and logarithmic
variables, among a few kernels, and among warps of its own values. It takes the form with the least leave-one-out
error near the centre, which Rippa's formula gives for the price of one matrix inverse.
"""

from itertools import product

import numpy as np

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.basis import CUBIC, GAUSSIAN, QUADRATIC, WIDE_GAUSSIAN, Basis
from hortus.optimize.solve.strategies.surrogate.space import Region
from hortus.optimize.solve.strategies.surrogate.warps import Warp, candidate_warps

_EXACT = 1e-13
_PRICE_OF_DOUBT = 0.25
_NUGGETS = (1e-6, 1e-4, 1e-2, 1.0, 1e3)


class Model:
    """Predicts the warped outputs in a region, from the `values` at the points `us`, the nearest first.

    limits: for each output, a value that its warp must be able to take, or NaN.
    noise: the outputs' relative noise. With any, the model smooths the values instead of passing through them.
    errors: each output's typical leave-one-out error near the centre, warped.
    """

    def __init__(self, region: Region, us: Array, values: Array, limits: Array, *, noise: float = 0) -> None:
        (count, outputs), space = values.shape, region.space
        warps, penalties = candidate_warps(values, limits)
        forms = [(False, CUBIC)]
        if compares := count > space.size + 1:
            kernels = (GAUSSIAN, WIDE_GAUSSIAN) if noise else (QUADRATIC, GAUSSIAN, WIDE_GAUSSIAN)
            logs = (False, True) if np.isfinite(space.offsets).any() else (False,)
            forms = list(product(logs, kernels if count > space.size + 3 else [CUBIC]))
        else:
            penalties[1:] = np.inf
        warped = warps(values[:, None])
        shifts, warped = warped[0], np.where(np.isfinite(penalties), warped - warped[0], 0)
        judge = _Judge(region, us, values, limits, noise)
        bases, columns = [Basis(region, us, *form) for form in forms], np.arange(outputs)
        best, chosen_basis, chosen_warp = (
            np.full(outputs, np.inf),
            np.zeros(outputs, int),
            np.zeros(outputs, int),
        )
        coefficients = np.zeros((bases[0].size, outputs))
        self.errors, self._smoothers = np.zeros(outputs), list[tuple[Basis, Array, np.ndarray]]()
        for (number, basis), nugget in product(
            enumerate(bases), _NUGGETS if noise and compares else [_EXACT]
        ):
            inverse = basis.inverse(nugget)
            fitted = (inverse @ warped.reshape(count, -1)).reshape(-1, *penalties.shape)
            misses = fitted[:count] / np.diag(inverse)[:, None, None] if compares else np.zeros_like(warped)
            scores = np.nan_to_num(judge(warps.inverse(warped - misses + shifts)) * penalties, nan=np.inf)
            if noise:  # A form that follows single points closely may have predicted them well by chance.
                scores *= 1 + _PRICE_OF_DOUBT * np.linalg.norm(basis.at(region.centre)[0] @ inverse)
            picks = scores.argmin(axis=0)
            wins = scores[picks, columns] < best
            best[wins], chosen_basis[wins], chosen_warp[wins] = (
                scores[picks, columns][wins],
                number,
                picks[wins],
            )
            coefficients[:, wins] = fitted[:, picks, columns][:, wins]
            self.errors[wins] = (judge.weights @ np.abs(misses[:, picks, columns]))[wins]
            if noise and wins.any():
                self._smoothers.append((basis, inverse, wins))
        self.warp = Warp(warps.poles[chosen_warp, columns], warps.sides[chosen_warp, columns])
        self._shifts, self._slopes = shifts[chosen_warp, columns], (outputs, int(space.ordered.sum()))
        self._parts = [
            (bases[number], np.flatnonzero(chosen_basis == number), coefficients[:, chosen_basis == number].T)
            for number in np.unique(chosen_basis)
        ]

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """Returns the warped outputs, and a row for each with its gradient in the ordered coordinates."""
        values, slopes = self._shifts.copy(), np.empty(self._slopes)
        for basis, outputs, coefficients in self._parts:
            functions, gradients = basis.at(u)
            values[outputs] += coefficients @ functions
            slopes[outputs] = coefficients @ gradients
        return values, slopes

    def doubts(self, u: Array) -> Array:
        """Returns the standard error that the noise leaves in each warped output."""
        shares = np.zeros(len(self.errors))
        for basis, inverse, outputs in self._smoothers:  # A later one has replaced an earlier one.
            shares[outputs] = np.linalg.norm(basis.at(u)[0] @ inverse)
        return np.asarray(self.errors * np.minimum(shares, 1))


class _Judge:
    """Scores predictions of the values by a geometric mean of their errors, so that no outlier decides.

    weights: how much each point counts, by its distance from the centre.
    """

    def __init__(self, region: Region, us: Array, values: Array, limits: Array, noise: float) -> None:
        distances = np.linalg.norm(region.offsets(us), axis=1)
        reach = np.sort(distances)[min((6 if noise else 1) * (region.space.size + 1), len(us) - 1)]
        weights = 1 / (1 + (distances / max(reach, 1e-300)) ** 3)
        self.weights: Array = weights / weights.sum()
        # An error that is far below the change from the centre, or below the noise, is as good as none.
        changes = np.abs(values - values[0])
        floors = (
            1e-3 * changes + 1e-6 * (self.weights @ changes) + noise * np.maximum(np.abs(values), limits == 0)
        )
        self._values, self._floors = values[:, None], floors[:, None] + 1e-300

    def __call__(self, predictions: Array) -> Array:
        logs = np.log(np.abs(predictions - self._values) + self._floors)
        return np.asarray(np.exp(np.tensordot(self.weights, logs, 1)))
