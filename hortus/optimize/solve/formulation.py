"""The types of a solve: the stored problem, the methods, an evaluated point and the outcome."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import inf, isclose
from operator import attrgetter, le
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from contracts.encoding import Strict
from hortus.optimize.outputs import Output
from hortus.optimize.solve.variables import Value, Variable

FEASIBLE = 1e-6
"""How far a constraint may be missed, in units of its `scale`."""

Relation = Literal[">=", "<=", "=="]
Sense = Literal["min", "max"]
X = tuple[float, ...]

SURROGATE, SAMPLE = "surrogate", "sample"


class Abilities(NamedTuple):
    gradients: bool
    bounds: bool
    constraints: bool


METHODS = {
    "auto": Abilities(gradients=True, bounds=True, constraints=True),
    SURROGATE: Abilities(gradients=False, bounds=True, constraints=True),
    "SLSQP": Abilities(gradients=True, bounds=True, constraints=True),
    "trust-constr": Abilities(gradients=True, bounds=True, constraints=True),
    "COBYQA": Abilities(gradients=False, bounds=True, constraints=True),
    "COBYLA": Abilities(gradients=False, bounds=True, constraints=True),
    "differential_evolution": Abilities(gradients=False, bounds=True, constraints=True),
    "L-BFGS-B": Abilities(gradients=True, bounds=True, constraints=False),
    "TNC": Abilities(gradients=True, bounds=True, constraints=False),
    "Nelder-Mead": Abilities(gradients=False, bounds=True, constraints=False),
    "Powell": Abilities(gradients=False, bounds=True, constraints=False),
    "BFGS": Abilities(gradients=True, bounds=False, constraints=False),
    "CG": Abilities(gradients=True, bounds=False, constraints=False),
}


class Call(NamedTuple):
    evaluator: str
    x: X


class Result(NamedTuple):
    """The result of one call: a value (a number, a list or a dict) or a failure."""

    value: Any = None
    gradient: Any = None
    failure: str | None = None


class Objective(Strict, frozen=True):
    output: Output
    sense: Sense = "min"

    @property
    def sign(self) -> int:
        return 1 if self.sense == "min" else -1


class Constraint(Strict, frozen=True, omit_defaults=True):
    """`unit` is the least `scale`. It is below 1 for an output whose values are small, and above for a noisy one."""

    output: Output
    relation: Relation
    value: float
    unit: float = 1.0

    def __str__(self) -> str:
        return f"{self.output} {self.relation} {self.value:.12g}"

    @property
    def scale(self) -> float:
        return max(self.unit, abs(self.value))

    def margin(self, value: float) -> float:
        """Returns how far `value` lies inside the limit. It is negative if the limit is missed."""
        excess = value - self.value
        return {">=": excess, "<=": -excess, "==": -abs(excess)}[self.relation] + 0.0

    def violation(self, value: float) -> float:
        return max(0.0, -self.margin(value))

    def is_kept(self, value: float) -> bool:
        return self.violation(value) / self.scale <= FEASIBLE


class Point(NamedTuple):
    """An evaluated point. `values` holds the objective and then each constraint. `cost` is what is minimised.

    violation: the most by which a constraint is missed. `infeasibility` is the same, relative to their scales.
    costs: `cost`, and then the same for each further objective.
    """

    x: X
    values: tuple[float, ...] = ()
    cost: float = inf
    violation: float = inf
    infeasibility: float = inf
    failure: str | None = None
    costs: tuple[float, ...] = ()

    @property
    def is_feasible(self) -> bool:
        return self.infeasibility <= FEASIBLE

    @property
    def rank(self) -> tuple[float, float]:
        """A sort key, lowest best: feasible points by cost, then the others by infeasibility."""
        return max(self.infeasibility, FEASIBLE), self.cost


class Formulation(Strict, frozen=True, kw_only=True):
    """Everything that decides which points a solve visits. `start` is within the bounds, and None is no bound.

    further: the second and the third objective.
    sizes: how many numbers each output had when its constraint was `settled`. Any other count fails a point.
    variables: empty if they have no names.
    parameters: for each evaluator that gets variables by name, their names in the order of its parameters.
    names: what the user called each evaluator, by its id.
    has_start: whether the start is fixed, by the user or to retrace a solve. If not, it is the best earlier point.
    has_budget: whether the solve began with a budget, which may leave nothing for a check of noise at its end.
    design: the points of a sample.
    """

    objective: Output
    sense: Sense = "min"
    further: tuple[Objective, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    sizes: tuple[tuple[Output, int], ...] = ()
    variables: tuple[Variable, ...] = ()
    parameters: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    names: dict[str, str] = {}  # noqa: RUF012
    bounds: tuple[tuple[float | None, float | None], ...]
    start: X
    has_start: bool = True
    has_budget: bool = False
    method: str = "auto"
    tol: float | None = None
    seed: int = 0
    noise: float | None = None
    batch: int = 1
    design: tuple[X, ...] = ()

    @property
    def objectives(self) -> list[Objective]:
        return [Objective(self.objective, self.sense), *self.further]

    @property
    def outputs(self) -> list[Output]:
        """The outputs of a point's `values`."""
        return [self.objective, *(constraint.output for constraint in self.constraints)]

    @property
    def used_outputs(self) -> list[Output]:
        return [*self.outputs, *(objective.output for objective in self.further)]

    @property
    def evaluators(self) -> list[str]:
        return list(dict.fromkeys(output.evaluator for output in self.used_outputs))

    @property
    def all_variables(self) -> Sequence[Variable]:
        """The variables, called `x[0]` and so on if they have no names."""
        return self.variables or [Variable(f"x[{place}]") for place in range(len(self.start))]

    @property
    def sign(self) -> int:
        return 1 if self.sense == "min" else -1

    @property
    def is_boxed(self) -> bool:
        return all(None not in bound for bound in self.bounds)

    def differences(self, wanted: "Formulation") -> list[str]:
        """Returns the fields in which this stored problem differs from one that is wanted now."""
        stored = self
        if not stored.names:  # Release 0.1.0 stored a constraint for each output that its probe had seen.
            wholes = ((it, replace(it, output=Output(it.output.evaluator))) for it in stored.constraints)
            merged = (it if it in wanted.constraints else whole for it, whole in wholes)
            stored = replace(stored, constraints=tuple(dict.fromkeys(merged)))
        fields = (
            name for name in stored.__struct_fields__ if name not in ("names", "has_start", "has_budget")
        )
        return [name for name in fields if getattr(stored, name) != getattr(wanted, name)]

    def label(self, output: Output) -> str:
        """Returns the output's name as the user would write it."""
        return str(Output(self.names.get(output.evaluator, output.evaluator), output.part))

    def constraint_label(self, constraint: Constraint) -> str:
        return f"{self.label(constraint.output)} {constraint.relation} {constraint.value:.12g}"

    def named(self, x: X) -> dict[str, Value]:
        return {each.name: each.value(number) for each, number in zip(self.all_variables, x, strict=True)}

    def arguments(self, call: Call) -> dict[str, Value] | None:
        """Returns what the function gets by name, or None if it gets the whole point."""
        if (names := self.parameters.get(call.evaluator)) is None:
            return None
        values = self.named(call.x)
        return {name: values[name] for name in names}

    def contains(self, x: X) -> bool:
        return all(
            (low is None or low <= number) and (high is None or number <= high)
            for number, (low, high) in zip(x, self.bounds, strict=True)
        )

    def judged(self, evaluator: str, result: Result) -> Result:
        """Returns the result as a failure if an output that the problem uses is NaN."""
        if result.failure or not _has_gap(result.value):
            return result
        gaps = (each.gap(result.value) for each in self.used_outputs if each.evaluator == evaluator)
        return result._replace(failure=next(filter(None, gaps), None))

    def fault(self, evaluator: str, value: Any) -> str | None:
        """Returns a message if the problem names an output that `value` lacks, or an objective that is a list."""
        outputs = (each.output for each in self.objectives)
        lacking = (each.output for each in self.constraints if not each.output.members(value))
        faults = (each.fault(value) for each in (*outputs, *lacking) if each.evaluator == evaluator)
        return next(filter(None, faults), None) or self._size_fault(evaluator, value)

    def settled(self, evaluator: str, value: Any) -> "Formulation":
        """Returns the problem with a constraint for each number of the evaluator's lists, as `value` has them."""
        sizes, constraints = dict(self.sizes), []
        for each in self.constraints:
            members = each.output.members(value) if each.output.evaluator == evaluator else []
            if members and members != [each.output]:
                sizes[each.output] = len(members)
            constraints += [replace(each, output=member) for member in members] or [each]
        return replace(self, constraints=tuple(dict.fromkeys(constraints)), sizes=tuple(sizes.items()))

    def point(self, x: X, results: Mapping[str, Result]) -> Point:
        """Builds the point from each evaluator's result at `x`. The problem must be `settled`."""
        values = []
        for output in self.used_outputs:
            result = results[output.evaluator]
            if failure := result.failure or output.fault(result.value):
                return Point(x, failure=failure)
            values.append(float(output.pick(result.value)))
        for evaluator, result in results.items():
            if failure := self._size_fault(evaluator, result.value):
                return Point(x, failure=failure)
        values, further = values[: 1 + len(self.constraints)], values[1 + len(self.constraints) :]
        violation = infeasibility = 0.0
        for constraint, value in zip(self.constraints, values[1:], strict=True):
            violation = max(violation, constraint.violation(value))
            infeasibility = max(infeasibility, constraint.violation(value) / constraint.scale)
        costs = [each.sign * it for each, it in zip(self.objectives, [values[0], *further], strict=True)]
        return Point(x, tuple(values), costs[0], violation, infeasibility, costs=tuple(costs))

    def _size_fault(self, evaluator: str, value: Any) -> str | None:
        for output, size in self.sizes:
            if output.evaluator == evaluator and (count := len(output.members(value))) != size:
                return f"{output} has {count} numbers, and had {size} at an earlier point."
        return None


def _has_gap(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_gap, value.values()))
    return None in value if isinstance(value, list) else value is None


class Outcome(Strict, frozen=True):
    """How a search ended. The numbers are None if no point could be evaluated.

    is_done: it did not converge, but did all that was asked: it spent its budget, or evaluated its sample.
    idle: the variables that had no effect.
    noise: the relative noise that was noticed, if none had been declared.
    units: the `unit` of each constraint for which that is not 1, by its text.
    """

    success: bool
    message: str
    x: X | None = None
    objective: float | None = None
    max_violation: float | None = None
    feasible: bool = False
    is_done: bool = False
    idle: tuple[str, ...] = ()
    noise: float | None = None
    units: dict[str, float] = {}  # noqa: RUF012

    @classmethod
    def at(
        cls, point: Point | None, message: str, *, success: bool = False, is_done: bool = False
    ) -> "Outcome":
        if point is None or point.failure:
            return cls(success, message)
        return cls(success, message, point.x, point.values[0], point.violation, point.is_feasible, is_done)


def shown(x: X, most: int = 20) -> str:
    rest = f", and {len(x) - most:,} more" if len(x) > most else ""
    return f"[{', '.join(f'{each:.8g}' for each in x[:most])}{rest}]"


def front_of(points: Iterable[Point]) -> list[Point]:
    """Returns the feasible points that no other matches or beats in every cost, in the order of their costs."""
    front: list[Point] = []
    for point in sorted((each for each in points if each.is_feasible), key=attrgetter("costs")):
        if not any(all(map(le, other.costs, point.costs)) for other in reversed(front)):
            front.append(point)
    return front


def without_twins(front: Iterable[Point]) -> list[Point]:
    """Leaves out each member that agrees with the one before it to five digits, in its place and its costs."""
    kept: list[Point] = []
    for point in front:
        if not kept or not all(
            map(partial(isclose, rel_tol=1e-5), point.x + point.costs, kept[-1].x + kept[-1].costs)
        ):
            kept.append(point)
    return kept
