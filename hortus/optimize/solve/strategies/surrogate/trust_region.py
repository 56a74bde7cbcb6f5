"""One local search: it steps to the model's optimum nearby, and trusts the model as far as it has proved right."""

import numpy as np

from hortus.optimize.solve.formulation import Point
from hortus.optimize.solve.strategies.landscape import Array
from hortus.optimize.solve.strategies.surrogate.geometry import NEAR, fillers, least_spread
from hortus.optimize.solve.strategies.surrogate.observations import Observations
from hortus.optimize.solve.strategies.surrogate.space import Region
from hortus.optimize.solve.strategies.surrogate.step import Step, Subproblem

FIRST_RADIUS = 0.25
_ROUGH_RADIUS = 1e-2
_LAST_RADIUS = 1e-4
_LARGEST_RADIUS = 0.5
_SHORT_STEP = 1e-2
_WELL_SPREAD = 0.2
_MOST_MISSES = 2
_NOISY_PATIENCE = 15
_MOST_VIOLATION = 0.5  # In radii. No gain in the cost makes up for more.
_NOISE_RADII = 1.5


class TrustRegion:
    """`centre` is its best point, which may miss the constraints slightly.

    cost: which of the costs it minimises.
    pinned: the categories stay as they are at the start.
    """

    def __init__(
        self,
        seen: Observations,
        centre: Point,
        rng: np.random.Generator,
        *,
        radius: float = FIRST_RADIUS,
        cost: int = 0,
        pinned: bool = False,
    ) -> None:
        self.centre, self.radius, self.has_ended = centre, radius, False
        self._seen, self._rng, self._cost, self._pinned = seen, rng, cost, pinned
        self._batch, self._last_radius = (
            seen.landscape.problem.batch,
            seen.landscape.problem.tol or _LAST_RADIUS,
        )
        self._earlier_centres: list[Point] = []
        self._misses = self._idle = 0
        self._latest_error: tuple[Array, float] | None = (
            None  # In the outputs' own units, and its step's length.
        )

    @property
    def _noise_radius(self) -> float:
        """In a smaller region than this, noise would hide the curvature."""
        return float(min(_NOISE_RADII * self._seen.noise**0.5, FIRST_RADIUS))

    @property
    def has_roughly_ended(self) -> bool:
        return self.radius < _ROUGH_RADIUS or self._idle > self._seen.space.size + 2

    @property
    def _has_been_feasible(self) -> bool:
        return any(point.is_feasible for point in (self.centre, *self._earlier_centres))

    def advance(self) -> None:
        """Evaluates up to one batch of points, and moves or resizes the region."""
        seen = self._seen
        self.radius = max(self.radius, self._noise_radius)
        if seen.noise and self.radius == self._noise_radius:
            self._idle += 1
            # Further points average the noise out, which is of no use while nothing is feasible.
            self.has_ended = self._idle > (_NOISY_PATIENCE if self._has_been_feasible else 1) * (
                seen.space.size + 2
            )
        problem = Subproblem(
            seen, Region(seen.space, seen.u(self.centre), self.radius, self._noise_radius), self._cost
        )
        step = self._step(problem)
        length = problem.region.length(step.u)
        promise = problem.merit(self._outputs(problem, self.centre), step) - problem.merit(
            problem.model(step.u)[0], step
        )
        is_repair = step.is_feasible and not self.centre.is_feasible
        if seen.is_known(step.u) or not (is_repair or (promise > 1e-9 and length > _SHORT_STEP)):
            self._fill_or_shrink(problem, 0.2, near=3 * NEAR)
            return
        gain = self._try(problem, step)
        if gain <= max(0.1 * promise, 0):
            self._misses += 1
            if self._misses >= _MOST_MISSES:
                self._fill_or_shrink(problem, 0.5, near=NEAR)
            return
        self._misses = 0
        if gain > 0.5 * promise and length > 0.9:
            beyond = np.abs(problem.region.centre[seen.space.ordered]).max(
                initial=0
            )  # Above 1 only without a bound.
            self.radius = min(2 * self.radius, _LARGEST_RADIUS * max(beyond, 1))
        elif length < 0.1:
            self.radius = max(self.radius / 2, self._last_radius)

    def _step(self, problem: Subproblem) -> Step:
        step = problem.solve(pinned=self._pinned)
        if self.centre.is_feasible or self._latest_error is None:
            return step
        # Steps may near a curved limit from outside for ever. So this one aims inside, by the error to be expected.
        (errors, length), row, warp = self._latest_error, self._seen.row(self.centre), problem.model.warp
        share = min(problem.region.length(step.u) * self.radius / length, 1)
        problem.margins = 0.5 * share * np.abs(warp(row + errors) - warp(row))
        inside = problem.solve(pinned=self._pinned)
        return inside if inside.rank[0] <= step.rank[0] else step

    def _try(self, problem: Subproblem, step: Step) -> float:
        """Evaluates the step and its batch, moves to the best point if that gains, and returns the gain."""
        seen = self._seen
        points = seen.evaluate(self._trials(problem, step))
        if seen.noise:
            problem = Subproblem(seen, problem.region, self._cost)
        elif not points[0].failure:
            errors = np.abs(problem.model.warp.inverse(problem.model(step.u)[0]) - seen.row(points[0]))
            self._latest_error = (
                np.nan_to_num(errors),
                max(problem.region.length(step.u) * self.radius, 1e-300),
            )
        here = self._outputs(problem, self.centre)
        gains = {
            point: problem.merit(here, step) - problem.merit(self._outputs(problem, point), step)
            for point in points
            if self._may_be_centre(problem, point)
        }
        if not gains or (gain := max(gains.values())) <= 0:
            return -np.inf
        self._earlier_centres.append(self.centre)
        self.centre = max(gains, key=gains.__getitem__)
        outputs = [self._cost] if step.is_feasible else range(seen.costs, len(seen.limits))
        if seen.noise and gain > 3 * (problem.model.errors / problem.scales)[list(outputs)].max(initial=0):
            self._idle = 0
        return gain

    def _outputs(self, problem: Subproblem, point: Point) -> Array:
        """Returns the point's warped outputs. With noise, those are the model's."""
        seen = self._seen
        return problem.model(seen.u(point))[0] if seen.noise else problem.model.warp(seen.row(point))

    def _may_be_centre(self, problem: Subproblem, point: Point) -> bool:
        """The weights of the constraints change from step to step, and must not lead the search in a circle."""
        if point.failure or self._seen.noise:
            return not point.failure
        cost = self._cost
        if any(
            it.costs[cost] <= point.costs[cost] and it.rank[0] <= point.rank[0]
            for it in self._earlier_centres
        ):
            return False
        there, here = (problem.violation(self._outputs(problem, each)) for each in (point, self.centre))
        return there <= max(here, _MOST_VIOLATION)

    def _trials(self, problem: Subproblem, step: Step) -> list[Array]:
        """Returns the step, then a longer and a shorter one if they differ from it, and then points that fill gaps."""
        trials = [step.u]
        for reach in (2.0, 0.4)[: self._batch // 2]:
            u = problem.solve(reach, pinned=self._pinned).u
            is_apart = all(np.abs((u - other) / problem.region.radii).max() > 0.1 for other in trials)
            if is_apart and not self._seen.is_known(u):
                trials.append(u)
        return trials + fillers(self._seen, problem, self._batch - len(trials), self._rng, trials)

    def _fill_or_shrink(self, problem: Subproblem, factor: float, *, near: float) -> None:
        """A model that finds no gain may lack points in some direction. Only if it does not is the region too large."""
        seen, self._misses = self._seen, 0
        is_smallest = self.radius <= self._noise_radius
        if is_smallest or least_spread(problem.region, seen.working(), near)[0] < _WELL_SPREAD:
            points = seen.evaluate(fillers(seen, problem, self._batch, self._rng))
            if not all(point.failure for point in points):
                return
        self.has_ended |= self.radius <= self._last_radius
        self.radius *= factor
