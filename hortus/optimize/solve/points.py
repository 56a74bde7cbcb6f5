"""A solve's evaluations as points, each judged under its problem, and the front of the best trade-offs."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from hortus.optimize.outputs import Output
from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import (
    SURROGATE,
    Formulation,
    Outcome,
    Point,
    Result,
    X,
    front_of,
    without_twins,
)
from hortus.optimize.solve.history import Evaluation
from hortus.optimize.solve.stored import SolveSettings
from hortus.optimize.solve.tolerances import with_tolerances
from hortus.optimize.solve.variables import Value
from hortus.runs.driver import notes
from hortus.runs.handle import Handle


class Margin(msgspec.Struct, frozen=True):
    """One constraint at one point. `margin` is how far `value` lies inside the limit, and is negative outside."""

    constraint: str
    value: float
    margin: float
    kept: bool


class Design(msgspec.Struct, frozen=True):
    """One point, by names. If it has a `failure`, then `objectives` and `constraints` are empty.

    point: its number in the table `points`.
    outputs: the outputs that are neither an objective nor constrained. None stands for NaN.
    """

    point: int
    x: list[float]
    variables: dict[str, Value]
    objectives: dict[str, float]
    constraints: list[Margin]
    outputs: dict[str, float | None]
    feasible: bool
    reused: bool
    failure: str | None


class Evaluated(NamedTuple):
    """A point at which a function has failed, or every function has a result. `evaluations` is by evaluator."""

    number: int
    point: Point
    evaluations: dict[str, Evaluation]

    @property
    def is_reused(self) -> bool:
        return all(each.is_reused for each in self.evaluations.values())


class Points:
    """What a solve has recorded, at any moment.

    problem: the solve's problem, with one constraint for each number that is constrained.
    outcome: None until the solve has ended.
    evaluations: all that were recorded, in order, with any that a retry has replaced.
    numbers: the number of each point, from 1.
    evaluated: the points that can be judged, in the order of their numbers.
    """

    def __init__(self, solve: SolveSettings, run: Handle) -> None:
        # The outcome is read first, so that its point is among the evaluations.
        noted = notes(run.store, run.uid, [solve.outcome_key]).get(solve.outcome_key)
        self.outcome = msgspec.convert(noted, Outcome) if noted else None
        self.evaluations = list(history.evaluations(run.store, run.uid, solve.problem))
        self.problem = _settled(solve.problem, self.evaluations, self.outcome.units if self.outcome else {})
        at: dict[X, dict[str, Evaluation]] = {}
        for each in self.evaluations:
            known = at.setdefault(each.call.x, {}).get(each.call.evaluator)
            if known is None or known.result.failure:
                at[each.call.x][each.call.evaluator] = each
        self.numbers = {x: number for number, x in enumerate(at, 1)}
        self.evaluated = self._judge_all(at)
        if self.outcome is None and self.problem.method == SURROGATE:
            # The search's tolerances are stored with its outcome. Until then, they come from its first points.
            first = [each.point for each in self.evaluated if each.is_reused]
            own = (each.point for each in self.evaluated if not (each.is_reused or each.point.failure))
            first += islice(own, len(self.problem.start) + 1)
            self.problem = with_tolerances(self.problem, first, self.problem.noise)
            self.evaluated = self._judge_all(at)

    def _judge_all(self, at: Mapping[X, dict[str, Evaluation]]) -> list[Evaluated]:
        return [
            Evaluated(self.numbers[x], point, found)
            for x, found in at.items()
            if (point := self._judge(x, found))
        ]

    def front(self) -> list[Evaluated]:
        """Returns the feasible points that no other beats in every objective, the best in the first one first."""
        by_x = {each.point.x: each for each in self.evaluated}
        return [by_x[point.x] for point in without_twins(front_of(each.point for each in self.evaluated))]

    def design(self, evaluated: Evaluated) -> Design:
        problem, point = self.problem, evaluated.point
        used = set() if point.failure else set(problem.used_outputs)
        numbers = (numbers_of(name, each.result.value) for name, each in evaluated.evaluations.items())
        costs = zip(problem.objectives, point.costs, strict=False)
        return Design(
            point=evaluated.number,
            x=list(point.x),
            variables=problem.named(point.x),
            objectives={problem.label(each.output): each.sign * cost for each, cost in costs},
            constraints=[
                Margin(problem.constraint_label(each), value, each.margin(value), each.is_kept(value))
                for each, value in zip(problem.constraints, point.values[1:], strict=False)
            ],
            outputs={problem.label(it): n for found in numbers for it, n in found.items() if it not in used},
            feasible=point.is_feasible,
            reused=evaluated.is_reused,
            failure=point.failure,
        )

    def _judge(self, x: X, found: Mapping[str, Evaluation]) -> Point | None:
        results: dict[str, Result] = {name: each.result for name, each in found.items()}
        if failure := next(filter(None, (each.failure for each in results.values())), None):
            return Point(x, failure=failure)
        return self.problem.point(x, results) if results.keys() >= set(self.problem.evaluators) else None


def numbers_of(evaluator: str, value: Any) -> dict[Output, float | None]:
    """Returns each single number of a function's result."""
    return {} if value is None else {each: each.pick(value) for each in Output(evaluator).members(value)}


def _settled(
    problem: Formulation, evaluations: Sequence[Evaluation], units: Mapping[str, float]
) -> Formulation:
    unsettled = set(problem.evaluators)
    for each in evaluations:
        name, (value, _, failure) = each.call.evaluator, each.result
        if name in unsettled and not failure:
            problem = problem.settled(name, value)
            unsettled.remove(name)
    constraints = (replace(each, unit=units.get(str(each), 1.0)) for each in problem.constraints)
    return replace(problem, constraints=tuple(constraints))
