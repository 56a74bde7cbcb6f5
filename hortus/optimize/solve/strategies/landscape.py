"""`Landscape`, which evaluates the problem's functions in batches and caches every result."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from contracts.errors import InvalidInput
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import Call, Formulation, Point, Result, X

Array = NDArray[np.float64]
Evaluate = Callable[[Sequence[Call]], Sequence[Result]]
"""Returns the results of a batch of calls in the same order, even if it runs them in parallel."""

_FAR = 1e12
_OVERFLOW = Result(failure="The method asked for a point that is not finite.")


class MissingOutput(InvalidInput):
    """The problem names an output that its evaluator turns out not to have."""


class Landscape:
    """`seen` holds each point at which every function was evaluated, and `best` is the best of them."""

    def __init__(self, problem: Formulation, evaluate: Evaluate) -> None:
        self.problem = problem
        self.low = np.array([-np.inf if low is None else low for low, _ in problem.bounds], float)
        self.high = np.array([np.inf if high is None else high for _, high in problem.bounds], float)
        self.seen: dict[X, Point] = {}
        self.best: Point | None = None
        self._evaluate = evaluate
        self._results: dict[Call, Result] = {}

    @property
    def has_run_away(self) -> bool:
        """Whether the best feasible point is extremely far out, in a direction that has no bound."""
        if self.best is None or not self.best.is_feasible:
            return False
        x, start = np.array(self.best.x), np.array(self.problem.start)
        is_open = np.isinf(np.where(x > 0, self.high, self.low))
        return bool((is_open & (np.abs(x) > _FAR * np.maximum(np.abs(start), 1))).any())

    def point(self, x: Array | X) -> Point:
        return self.points([x])[0]

    def points(self, xs: Iterable[Array | X]) -> list[Point]:
        clipped, evaluators = [self._clipped(x) for x in xs], self.problem.evaluators
        self._fetch(clipped, evaluators)
        overflows = dict.fromkeys(evaluators, _OVERFLOW)
        return [self.seen.get(x) or self.problem.point(x, overflows) for x in clipped]

    def values(self, xs: Iterable[Array], outputs: Sequence[Output]) -> Array:
        """Returns a row for each x, with NaN for a failure. Only the evaluators of these outputs are called."""
        clipped = [self._clipped(x) for x in xs]
        self._fetch(clipped, list(dict.fromkeys(output.evaluator for output in outputs)))
        rows = [[self._value(output, x) for output in outputs] for x in clipped]
        return np.array(rows, float).reshape(len(clipped), len(outputs))

    def check_outputs(self) -> None:
        """Raises if an output is missing at the start. At any later point, a missing output only fails that point."""
        start = self.point(self.problem.start)
        for output in self.problem.outputs:
            result = self._results[Call(output.evaluator, start.x)]
            if not result.failure and (fault := output.fault(result.value)):
                raise MissingOutput("invalid_problem", fault)

    def own_gradient(self, output: Output, x: X) -> Array | None:
        """Returns the gradient that the user's function returned with its value, if there is one."""
        gradient = np.array(output.pick(self._results[Call(output.evaluator, x)].gradient), object).ravel()
        is_whole = len(gradient) == len(x) and all(isinstance(each, int | float) for each in gradient)
        return gradient.astype(float) if is_whole else None

    def _clipped(self, x: Array | X) -> X:
        """Clips x, so that no function is called outside the bounds. Adding zero turns -0.0 into 0.0."""
        return tuple((np.clip(x, self.low, self.high) + 0.0).tolist())

    def _value(self, output: Output, x: X) -> float:
        result = self._results.get(Call(output.evaluator, x), _OVERFLOW)
        return np.nan if result.failure or output.fault(result.value) else float(output.pick(result.value))

    def _fetch(self, xs: Sequence[X], evaluators: Sequence[str]) -> None:
        fresh = [x for x in dict.fromkeys(xs) if x not in self.seen and np.isfinite(x).all()]
        wanted = (Call(name, x) for x in fresh for name in evaluators)
        if calls := [call for call in wanted if call not in self._results]:
            self._results.update(zip(calls, self._evaluate(calls), strict=True))
        for x in fresh if len(evaluators) == len(self.problem.evaluators) else ():
            point = self.problem.point(x, {name: self._results[Call(name, x)] for name in evaluators})
            self.seen[x] = point
            if not point.failure and (self.best is None or point.rank < self.best.rank):
                self.best = point
