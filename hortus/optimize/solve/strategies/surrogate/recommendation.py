"""The best point when the outputs are noisy: the best by the model, and not the luckiest."""

from collections.abc import Iterable

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region

_DOUBTS_INSIDE = 2.0


def best_by_model(seen: Observations, centres: Iterable[Point]) -> Point:
    """Judges the feasible points near each centre by that centre's model. At least one point must be feasible."""
    feasible = [place for place, point in enumerate(seen.points) if point.is_feasible]
    ranked: list[tuple[float, float, int]] = []
    for centre in centres:
        region = Region(seen.space, seen.u(centre), seen.noise**0.5, floor=seen.noise**0.5)
        model, distances = seen.model(region), np.linalg.norm(region.offsets(seen.us[feasible]), axis=1)
        limits = model.warp(seen.limits)
        for near in np.argsort(distances, kind="stable")[: 3 * seen.space.size + 10]:
            u = seen.us[feasible[near]]
            warped, doubts = model(u)[0], np.maximum(model.doubts(u), 1e-300)
            excesses = np.nan_to_num((warped - limits) / doubts, nan=-np.inf)
            risks = np.where(seen.is_equality, np.abs(excesses) - 2, excesses + _DOUBTS_INSIDE)
            ranked.append((max(risks.max(), 0), model.warp.inverse(warped)[0], feasible[near]))
    return seen.points[min(ranked)[2]]
