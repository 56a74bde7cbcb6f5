"""Evaluating a fixed design, and drawing points that fill a box."""

import numpy as np

from hortus.optimize.solve.formulation import Outcome
from hortus.optimize.solve.strategies.diagnosis import nothing_feasible
from hortus.optimize.solve.strategies.landscape import Array, Landscape
from hortus.text import counted


def hypercube(rng: np.random.Generator, count: int, dimension: int) -> Array:
    """Returns a Latin hypercube in the unit box: each variable has one point in each part of its range."""
    parts = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
    return np.asarray((parts + rng.random(parts.shape)) / count)


def sample(landscape: Landscape) -> Outcome:
    design = landscape.problem.design
    landscape.point(design[0])  # A mistake in the problem shows here, before the rest is paid for.
    points = landscape.points(design)
    best = min(points, key=lambda point: point.rank)
    if best.failure:
        return nothing_feasible(landscape)
    feasible = sum(point.is_feasible for point in points)
    which = "the best" if feasible else "the nearest to being so"
    message = (
        f"The sample has {counted(len(points), 'point')}, {feasible:,} of them feasible. This is {which}."
    )
    return Outcome.at(best, message, is_done=True)
