"""Points that are evaluated for the model's sake: a model is only as good as its points span every direction."""

from collections.abc import Sequence

import numpy as np

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region
from hortus.optimize.solve.strategies.surrogate.step import Subproblem

NEAR = 4
"""Points within this many radii of the centre count as near."""


def least_spread(region: Region, us: Array, near: float = NEAR) -> tuple[float, Array]:
    """Returns how far, in radii, the near points reach in their worst direction, and that direction."""
    ordered, offsets, direction = region.space.ordered, region.offsets(us), np.zeros(region.space.size)
    if not (count := int(ordered.sum())):
        return np.inf, direction
    offsets = offsets[(np.abs(offsets).max(axis=1) <= near) & ~offsets[:, count:].any(axis=1), :count]
    offsets = offsets / np.maximum(np.linalg.norm(offsets, axis=1), 1)[:, None]
    squares, directions = np.linalg.eigh(offsets.T @ offsets)
    direction[ordered] = directions[:, 0]
    return float(np.sqrt(max(squares[0], 0))), direction


def fillers(
    seen: Observations,
    problem: Subproblem,
    count: int,
    rng: np.random.Generator,
    planned: Sequence[Array] = (),
) -> list[Array]:
    """Returns up to `count` new points, each about a radius away in the direction that is then known least."""
    space, region, found = seen.space, problem.region, list[Array]()

    def risk(u: Array) -> float:
        return max(problem.fence.excess(u), 0) if problem.fence else 0

    for _ in range(count if space.ordered.any() else 0):
        direction = least_spread(region, np.vstack([seen.working(), *planned, *found]))[1]
        # Bounds, integers or failures may be in the way, so slightly different directions are tried too.
        turns = np.vstack(
            [np.zeros(space.size), rng.normal(0, 0.5 / space.size**0.5, (4, space.size)) * space.ordered]
        )
        ways = np.vstack([turns + direction, turns - direction])
        ways /= np.linalg.norm(ways, 2 if space.continuous.all() else np.inf, axis=1)[:, None]
        options = [space.snapped(np.clip(region.centre + region.radii * way, *region.box(1))) for way in ways]
        taken = {space.x(u) for u in (*planned, *found)}
        if options := [u for u in options if not (seen.is_known(u) or space.x(u) in taken)]:
            reaches = np.abs((np.array(options) - region.centre) / region.radii @ direction)
            useful = (u for u, reach in zip(options, reaches, strict=True) if reach >= 0.7 * reaches.max())
            found.append(min(useful, key=lambda u: (risk(u), problem.merit(problem.model(u)[0]))))
    return found
