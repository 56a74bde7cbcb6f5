"""`Landscape`, which evaluates the problem's functions in batches and caches every result."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from contracts.errors import InvalidInput
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import FEASIBLE, Call, Formulation, Point, Result, X

Array = NDArray[np.float64]
Evaluate = Callable[[Sequence[Call]], Sequence[Result]]
"""Returns the results of a batch of calls in the same order, even if it runs them in parallel."""

_FAR = 1e12
_OVERFLOW = Result(failure="The method asked for a point that is not finite.")


class MissingOutput(InvalidInput):
    """The problem names an output that its evaluator turns out not to have."""


class FlattenedRecords(MissingOutput):
    """The problem was settled on a record in which release 0.1.0 had joined values and their Jacobian in one list."""


class BudgetSpent(Exception):
    """The search has asked for more points than its budget allows. Those that fit have been evaluated."""


class ConstraintsChanged(Exception):
    """A function's first result came in mid-search, and shows that a constraint stands for several."""


class Landscape:
    """`seen` holds each point at which every function was evaluated, and `best` is the best of them.

    earlier: those of them that were known before the search, and did not fail.
    budget: the most points to evaluate. Those in `spent` count as evaluated already.
    """

    def __init__(
        self, problem: Formulation, evaluate: Evaluate, *, budget: int | None = None, spent: Iterable[X] = ()
    ) -> None:
        self.problem = problem
        self.low = np.array([-np.inf if low is None else low for low, _ in problem.bounds], float)
        self.high = np.array([np.inf if high is None else high for _, high in problem.bounds], float)
        self.seen: dict[X, Point] = {}
        self.best: Point | None = None
        self.earlier: list[Point] = []
        self._evaluate, self._budget, self._spent = evaluate, budget, set(spent)
        self._unsettled, self._unchecked = set(problem.evaluators), set(problem.evaluators)
        self._results: dict[Call, Result] = {}
        self._first: dict[str, Result] = {}

    @property
    def has_run_away(self) -> bool:
        """Whether the best feasible point is extremely far out, in a direction that has no bound."""
        if self.best is None or not self.best.is_feasible:
            return False
        x, start = np.array(self.best.x), np.array(self.problem.start)
        is_open = np.isinf(np.where(x > 0, self.high, self.low))
        return bool((is_open & (np.abs(x) > _FAR * np.maximum(np.abs(start), 1))).any())

    def add_earlier(self, results: Mapping[Call, Result]) -> None:
        """Takes in evaluations that were made before the search. The best is its start, unless the user gave one."""
        self._results.update(results)
        for call, result in results.items():
            self._settle(call.evaluator, result)
        xs = list(dict.fromkeys(call.x for call in results))
        self._judge(xs)
        self.earlier = [point for point in self.seen.values() if not point.failure]
        if xs and not self.problem.has_start:
            self.problem = replace(
                self.problem, start=self.best.x if self.best else min(xs, key=self._partial_rank)
            )

    def judge_again(self, problem: Formulation) -> None:
        """Goes on with the same problem under other tolerances."""
        xs, self.problem, self.seen, self.best = list(self.seen), problem, {}, None
        self._judge(xs)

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

    def own_gradient(self, output: Output, x: X) -> Array | None:
        """Returns the gradient that the user's function returned with its value, if there is one."""
        given = np.array(output.pick(self._results[Call(output.evaluator, x)].gradient), object).ravel()
        places = list(range(len(x)))
        if taken := self.problem.parameters.get(output.evaluator):
            places = list(map([each.name for each in self.problem.variables].index, taken))
        if len(given) != len(places) or not all(isinstance(each, int | float) for each in given):
            return None
        gradient = np.zeros(len(x))
        gradient[places] = given
        return gradient

    def _clipped(self, x: Array | X) -> X:
        """Clips x, so that no function is called outside the bounds. Adding zero turns -0.0 into 0.0."""
        return tuple((np.clip(x, self.low, self.high) + 0.0).tolist())

    def _value(self, output: Output, x: X) -> float:
        result = self._results.get(Call(output.evaluator, x), _OVERFLOW)
        return np.nan if result.failure or output.fault(result.value) else float(output.pick(result.value))

    def _fetch(self, xs: Sequence[X], evaluators: Sequence[str]) -> None:
        fresh = [x for x in dict.fromkeys(xs) if x not in self.seen and np.isfinite(x).all()]
        wanted = [call for x in fresh for name in evaluators if (call := Call(name, x)) not in self._results]
        calls, constraints = list(filter(self._pay_for, wanted)), self.problem.constraints
        is_under_way = bool(self.seen)
        for call, result in zip(calls, self._evaluate(calls) if calls else (), strict=True):
            self._results[call] = result
            self._check_not_flattened(call, result)
            self._check(call.evaluator, result)
            self._settle(call.evaluator, result)
        self._judge(fresh)
        if len(calls) < len(wanted):
            raise BudgetSpent
        if is_under_way and self.problem.constraints != constraints:
            raise ConstraintsChanged

    def _pay_for(self, call: Call) -> bool:
        if self._budget is not None and len(self._spent) < self._budget:
            self._spent.add(call.x)
        return self._budget is None or call.x in self._spent

    def _check(self, evaluator: str, result: Result) -> None:
        """Raises if a function's first result lacks an output. In any later one, that only fails the point."""
        if evaluator in self._unchecked and not result.failure:
            self._unchecked.remove(evaluator)
            if fault := self.problem.fault(evaluator, result.value):
                raise MissingOutput("invalid_problem", fault)
            if (
                evaluator not in self._unsettled
                and self.problem.settled(evaluator, result.value) != self.problem
            ):
                fault = f"{evaluator} gives a list where the earlier evaluations have one number."
                raise MissingOutput("invalid_problem", f"{fault} Give a file a column for each element.")

    def _check_not_flattened(self, call: Call, result: Result) -> None:
        first = self._first.get(call.evaluator)
        if not (first and first.gradient is None and isinstance(first.value, list) and result.gradient):
            return
        is_flattened = len(first.value) == np.size(result.value) * (1 + len(call.x))
        if is_flattened and self.problem.fault(call.evaluator, result.value):
            raise FlattenedRecords(
                "invalid_problem",
                f"{self.problem.label(Output(call.evaluator))} returns (values, jacobian), which release 0.1.0 "
                "recorded as one list, so that the slopes were constrained too. Those records cannot be used. "
                "Start a new solve, and leave the run of 0.1.0 out of --from.",
            )

    def _settle(self, evaluator: str, result: Result) -> None:
        if evaluator in self._unsettled and not result.failure:
            self._unsettled.remove(evaluator)
            self._first[evaluator] = result
            self.problem = self.problem.settled(evaluator, result.value)

    def _judge(self, xs: Iterable[X]) -> None:
        evaluators = self.problem.evaluators
        for x in xs:
            results = {name: found for name in evaluators if (found := self._results.get(Call(name, x)))}
            if len(results) == len(evaluators):
                self.seen[x] = point = self.problem.point(x, results)
                if not point.failure and (self.best is None or point.rank < self.best.rank):
                    self.best = point

    def _partial_rank(self, x: X) -> tuple[float, float]:
        """Ranks a point at which only some functions are known, by those."""
        cost, *values = (self._value(output, x) for output in self.problem.outputs)
        pairs = zip(self.problem.constraints, values, strict=True)
        misses = [each.violation(value) / each.scale for each, value in pairs if not np.isnan(value)]
        return max([*misses, FEASIBLE]), np.inf if np.isnan(cost) else self.problem.sign * cost
