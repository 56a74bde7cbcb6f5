"""The search for a front: it finds the best point for each objective, and fills the widest gaps in between."""

from collections import Counter
from itertools import combinations, count

import numpy as np
from scipy.spatial import KDTree

from hortus.optimize.solve.formulation import Point, X, front_of
from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region
from hortus.optimize.solve.strategies.surrogate.step import Subproblem
from hortus.optimize.solve.strategies.surrogate.trust_region import TrustRegion

_FINEST_GAP = 0.005
_MOST_TRIES = 4
_END_RADIUS = 0.003
_ERRORS_INSIDE = 0.3


def search_front(seen: Observations, rng: np.random.Generator, start: Point | None = None) -> None:
    """Returns when the ends have converged and no gap is left that is worth a point.

    start: where the search for each end begins, if not at the best point for that objective.
    """
    batch, tries = seen.landscape.problem.batch, Counter[tuple[X, X]]()
    ends = [TrustRegion(seen, start or _best_in(seen, cost), rng, cost=cost) for cost in range(seen.costs)]
    for turn in count():
        for cost, end in enumerate(ends):
            best = _best_in(seen, cost)
            if best.is_feasible and best.costs[cost] < end.centre.costs[cost] and not seen.noise:
                end.centre = best
            end.has_ended |= end.radius < _END_RADIUS and end.centre.is_feasible
            if not end.has_ended:
                end.advance()
        gaps = _gaps(front_of(seen.points), tries)[:batch]
        if not gaps and all(end.has_ended for end in ends):
            return
        if turn >= seen.space.size or all(end.has_ended for end in ends):
            tries.update((first.x, second.x) for first, second in gaps)
            seen.evaluate([_between(seen, *gap, tries[gap[0].x, gap[1].x]) for gap in gaps])


def _best_in(seen: Observations, cost: int) -> Point:
    return min((it for it in seen.points if not it.failure), key=lambda it: (it.rank[0], it.costs[cost]))


def _gaps(front: list[Point], tries: Counter[tuple[X, X]]) -> list[tuple[Point, Point]]:
    """Returns the pairs of neighbours on the front, the most promising first. Each try halves a pair's promise."""
    if len(front) < 2:
        return []
    costs = np.array([each.costs for each in front])
    costs = costs / np.maximum(np.ptp(costs, axis=0), 1e-300)
    pairs = np.array(list(combinations(range(len(front)), 2)))
    sides = np.abs(costs[pairs[:, 0]] - costs[pairs[:, 1]])
    # Two points are neighbours if no other is nearer to their middle.
    is_empty = KDTree(costs).query(costs[pairs].mean(axis=1))[0] >= 0.4999 * np.linalg.norm(sides, axis=1)
    widths = np.sqrt(np.sort(sides, axis=1)[:, -2:].prod(axis=1))
    found = []
    for (first, second), width in zip(pairs[is_empty], widths[is_empty], strict=True):
        if width > _FINEST_GAP and (tried := tries[front[first].x, front[second].x]) < _MOST_TRIES:
            found.append((width / 2**tried, front[first], front[second]))
    return [(first, second) for _, first, second in sorted(found, key=lambda it: -it[0])]


def _between(seen: Observations, first: Point, second: Point, tried: int) -> Array:
    """Returns the model's best point in one objective, with the others no worse than half way across the gap."""
    space, ends = seen.space, np.array([seen.u(first), seen.u(second)])
    centre = space.snapped(np.where(space.ordered, ends.mean(axis=0), ends[tried % 2]))
    radius = max(float(np.abs(ends[0] - ends[1])[space.ordered].max(initial=0)) * 0.75, 0.1) / tried
    cost, caps = tried % seen.costs, (np.array(first.costs) + second.costs) / 2
    caps[cost] = np.nan
    problem = Subproblem(seen, Region(space, centre, radius), cost, caps)
    problem.margins = np.maximum(problem.margins, _ERRORS_INSIDE * problem.model.errors)
    problem.margins[: seen.costs] = 0
    return problem.solve().u
