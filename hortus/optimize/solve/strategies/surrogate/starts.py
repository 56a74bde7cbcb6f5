"""The points with which a search begins, before there is a model to ask."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.probes import idle_variables
from hortus.optimize.solve.strategies.sampling import hypercube
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region, with_value
from hortus.optimize.solve.strategies.surrogate.trust_region import FIRST_RADIUS

_DRAWS_PER_VARIABLE = 20
_MOST_FIRST_CHOICES = 3


def begin(seen: Observations, rng: np.random.Generator) -> None:
    """Evaluates enough points for a first model, unless earlier evaluations have given them or every point fails."""
    landscape, space = seen.landscape, seen.space
    for _ in range(_DRAWS_PER_VARIABLE * space.size):
        if landscape.best is None:
            seen.evaluate(far_points(seen, rng))
    if landscape.best is None:
        return
    try:
        if len(seen.working()) <= space.size:
            points = seen.evaluate(_axis_points(Region(space, seen.u(landscape.best), FIRST_RADIUS)))
            for base in sorted(points, key=lambda point: point.rank)[:2]:
                idle_variables(landscape, base)
    finally:
        seen.update()
        seen.set_tolerances()


def far_points(seen: Observations, rng: np.random.Generator) -> list[Array]:
    """Returns a batch of random points that lie far from all known ones."""
    space, found = seen.space, list[Array]()
    for _ in range(seen.landscape.problem.batch):
        drawn = space.at_fractions(hypercube(rng, 10, space.size))
        found.append(drawn[cdist(drawn, np.vstack([seen.us, *found])).min(axis=1).argmax()])
    return found


def _axis_points(region: Region) -> Iterator[Array]:
    """Yields a step along each variable alone, which also shows whether it has any effect."""
    space, u = region.space, region.centre
    for place in range(space.size):
        others = [] if space.continuous[place] else space.neighbours(u, place)
        is_up = u[place] <= 0.5 or np.isinf(space.high[place])
        step = np.clip(
            u[place] + region.radii[place] * (1 if is_up else -1), space.low[place], space.high[place]
        )
        for value in [step] if space.ordered[place] else others[:_MOST_FIRST_CHOICES]:
            yield with_value(u, place, value)
