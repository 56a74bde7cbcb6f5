"""The method `surrogate`, for a small budget: local searches on a model of the points that are known.

It never reads the budget. So a solve that is given more goes on along the very same path.
"""

import numpy as np
from msgspec.structs import replace

from hortus.optimize.solve.formulation import Outcome, Point, front_of, without_twins
from hortus.optimize.solve.strategies.diagnosis import budget_spent, nothing_feasible, verdict
from hortus.optimize.solve.strategies.landscape import BudgetSpent, Landscape
from hortus.optimize.solve.strategies.local_search import End, improves
from hortus.optimize.solve.strategies.probes import noise_at
from hortus.optimize.solve.strategies.surrogate.front import search_front
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.recommendation import best_by_model
from hortus.optimize.solve.strategies.surrogate.space import Space, with_value
from hortus.optimize.solve.strategies.surrogate.starts import begin, far_points
from hortus.optimize.solve.strategies.surrogate.trust_region import FIRST_RADIUS, TrustRegion
from hortus.text import counted

_NEIGHBOUR_RADIUS = 0.1
_SAME_PLACE = 0.02
_SLIGHT = 1e-5
_CONFIRMATIONS = 2
_MOST_FRUITLESS = 8


def surrogate(landscape: Landscape) -> Outcome:
    landscape.point(landscape.problem.start)
    search = _Search(landscape)
    try:
        search.run()
    except BudgetSpent:
        return search.outcome(is_budget_spent=True)
    return search.outcome(is_budget_spent=False)


class _Search:
    def __init__(self, landscape: Landscape) -> None:
        self._landscape, self._seen = landscape, Observations(landscape, Space(landscape))
        self._rng = np.random.default_rng(landscape.problem.seed)
        self._ends: list[Point] = []  # Where each local search has converged.
        self._region: TrustRegion | None = None

    def run(self) -> None:
        landscape, seen = self._landscape, self._seen
        if seen.space.size:
            begin(seen, self._rng)
            self._check_noise()
        if landscape.best is None or not seen.space.size:
            self._ends += filter(None, [landscape.best])
        elif landscape.problem.further:
            search_front(seen, self._rng)
            for _ in range(_MOST_FRUITLESS):
                if not landscape.best.is_feasible and not (start := self._far_start()).failure:
                    search_front(seen, self._rng, start)
        else:
            self._descend(landscape.best)
            self._try_other_choices()
            self._try_other_starts()

    def outcome(self, *, is_budget_spent: bool) -> Outcome:
        self._seen.update()  # The budget may have ended in the middle of a batch.
        found, noise = self._verdict(is_budget_spent), self._seen.noise
        if noise and found.feasible and not self._landscape.problem.further:
            smoothed = (
                "It was chosen by smoothed values, and its own may miss a limit by as much as their noise."
            )
            found = replace(found, message=f"{found.message} {smoothed}")
        if found.feasible and not noise and not self._seen.space.continuous.any():
            unchecked = (
                "With no continuous variable, noise cannot be noticed. If the outputs have any, declare it."
            )
            found = replace(found, message=f"{found.message} {unchecked}")
        return replace(found, noise=None if self._landscape.problem.noise else noise or None)

    def _verdict(self, is_budget_spent: bool) -> Outcome:
        landscape = self._landscape
        if landscape.best is None or not landscape.best.is_feasible:
            return nothing_feasible(landscape, is_budget_spent=is_budget_spent)
        if landscape.problem.further:
            front = without_twins(front_of(landscape.seen.values()))
            found = f"a front of {counted(len(front), 'feasible point')}"
            if is_budget_spent:
                return Outcome.at(front[0], f"The budget is spent, with {found}.", is_done=True)
            return Outcome.at(front[0], f"Found {found}. Better ones may lie elsewhere.", success=True)
        best = self._best()
        if is_budget_spent and not self._is_an_end(best):
            return budget_spent(landscape, best)
        return verdict(landscape, End(best, self._is_an_end(best), "No local search ended at its best point"))

    def _descend(
        self, start: Point, *, rival: Point | None = None, radius: float = FIRST_RADIUS, pinned: bool = False
    ) -> Point:
        """Runs one local search. It is cut short once it can no longer be expected to beat `rival`."""
        if start.failure:
            return start
        self._region = region = TrustRegion(self._seen, start, self._rng, radius=radius, pinned=pinned)
        while not (region.has_ended or self._landscape.has_run_away):
            region.advance()
            if rival and rival.is_feasible and self._is_as_good(rival, region.centre):
                is_back = not pinned and self._is_same_place(region.centre, rival)
                if is_back or region.has_roughly_ended:
                    return region.centre
        self._ends.append(region.centre)
        return region.centre

    def _try_other_choices(self) -> None:
        """A small region cannot show what another discrete value would gain once the other variables have followed."""
        seen, space, before = self._seen, self._seen.space, None
        while not space.continuous.all() and (before is None or self._has_improved(before)):
            before = self._best()
            for place in np.flatnonzero(~space.continuous).tolist():
                u = seen.u(self._best())
                for start in seen.evaluate(
                    with_value(u, place, value) for value in space.neighbours(u, place)
                ):
                    if not space.ordered[place]:
                        self._descend(start, rival=self._best(), radius=_NEIGHBOUR_RADIUS, pinned=True)
            best = self._best()
            self._descend(
                best, rival=best if self._is_an_end(best) else None, radius=_NEIGHBOUR_RADIUS, pinned=True
            )

    def _try_other_starts(self) -> None:
        """Goes on until searches from far away come back to the best point, or many have found nothing better."""
        confirmations = fruitless = 0
        while (
            confirmations < _CONFIRMATIONS
            and fruitless < _MOST_FRUITLESS
            and not self._landscape.has_run_away
        ):
            before = self._best()
            end = self._descend(self._far_start(), rival=before)
            if (best := self._best()).is_feasible and not self._is_an_end(best):
                self._descend(best, radius=_NEIGHBOUR_RADIUS)
            if self._has_improved(before):
                confirmations = fruitless = 0
                self._try_other_choices()
            else:
                confirmations += self._is_same_place(end, before)
                fruitless += 1

    def _far_start(self) -> Point:
        return min(self._seen.evaluate(far_points(self._seen, self._rng)), key=lambda point: point.rank)

    def _check_noise(self) -> None:
        if self._landscape.best and not self._seen.noise:
            self._seen.noise = noise_at(self._landscape, self._landscape.best) or 0.0
            self._seen.update()
            if self._seen.noise:
                self._seen.set_tolerances()

    def _best(self) -> Point:
        best = self._landscape.best
        assert best is not None
        if not (self._seen.noise and best.is_feasible and self._region):
            return best
        return best_by_model(self._seen, [*self._ends, self._region.centre])

    def _has_improved(self, on: Point) -> bool:
        best = self._best()
        return improves(best, on, by=max(_SLIGHT, 3 * self._seen.noise) if on.is_feasible else 0.01) and not (
            on.is_feasible and self._is_as_good(on, best)
        )

    def _is_an_end(self, point: Point) -> bool:
        return any(
            (end.is_feasible or self._seen.noise) and self._is_as_good(end, point) for end in self._ends
        )

    def _is_as_good(self, point: Point, other: Point) -> bool:
        """Whether `other` is not clearly better, or is the same point for all practical purposes."""
        noise = self._seen.noise
        is_level = point.cost - other.cost <= max(_SLIGHT, 3 * noise) * abs(other.cost)
        return is_level or self._distance(point, other) < max(1e-3, noise**0.5)

    def _is_same_place(self, point: Point, other: Point) -> bool:
        """Another point of the same cost counts too, since a variable may have no effect."""
        if point.failure:
            return False
        is_level = point.is_feasible and abs(point.cost - other.cost) <= _SLIGHT * abs(other.cost)
        return is_level or self._distance(point, other) < max(_SAME_PLACE, self._seen.noise**0.5)

    def _distance(self, point: Point, other: Point) -> float:
        return float(np.abs(self._seen.u(point) - self._seen.u(other)).max(initial=0))
