"""The types of a solve: the stored problem, the methods, an evaluated point and the outcome."""

from collections.abc import Mapping
from math import inf
from typing import Any, Literal, NamedTuple

from contracts.encoding import Strict
from hortus.optimize.outputs import Output

FEASIBLE = 1e-6
"""How far a constraint may be missed, in units of its `scale`."""

Relation = Literal[">=", "<=", "=="]
X = tuple[float, ...]


class Abilities(NamedTuple):
    gradients: bool
    bounds: bool
    constraints: bool


METHODS = {
    "auto": Abilities(gradients=True, bounds=True, constraints=True),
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


class Constraint(Strict, frozen=True):
    output: Output
    relation: Relation
    value: float

    def __str__(self) -> str:
        return f"{self.output} {self.relation} {self.value:.12g}"

    @property
    def scale(self) -> float:
        return max(1, abs(self.value))

    def violation(self, value: float) -> float:
        excess = value - self.value
        return max(0.0, {">=": -excess, "<=": excess, "==": abs(excess)}[self.relation])


class Point(NamedTuple):
    """An evaluated point. `values` holds the objective and then each constraint. `cost` is what is minimised.

    violation: the most by which a constraint is missed. `infeasibility` is the same, relative to their scales.
    """

    x: X
    values: tuple[float, ...] = ()
    cost: float = inf
    violation: float = inf
    infeasibility: float = inf
    failure: str | None = None

    @property
    def is_feasible(self) -> bool:
        return self.infeasibility <= FEASIBLE

    @property
    def rank(self) -> tuple[float, float]:
        """A sort key, lowest best: feasible points by cost, then the others by infeasibility."""
        return max(self.infeasibility, FEASIBLE), self.cost


class Formulation(Strict, frozen=True, kw_only=True):
    """Everything that decides which points a solve visits. `start` is within the bounds, and None is no bound."""

    objective: Output
    sense: Literal["min", "max"] = "min"
    constraints: tuple[Constraint, ...] = ()
    bounds: tuple[tuple[float | None, float | None], ...]
    start: X
    method: str = "auto"
    tol: float | None = None
    seed: int = 0

    @property
    def outputs(self) -> list[Output]:
        return [self.objective, *(constraint.output for constraint in self.constraints)]

    @property
    def evaluators(self) -> list[str]:
        return list(dict.fromkeys(output.evaluator for output in self.outputs))

    @property
    def sign(self) -> int:
        return 1 if self.sense == "min" else -1

    @property
    def is_boxed(self) -> bool:
        return all(None not in bound for bound in self.bounds)

    def point(self, x: X, results: Mapping[str, Result]) -> Point:
        """Builds the point from each evaluator's result at `x`."""
        values = []
        for output in self.outputs:
            result = results[output.evaluator]
            if failure := result.failure or output.fault(result.value):
                return Point(x, failure=failure)
            values.append(float(output.pick(result.value)))
        violation = infeasibility = 0.0
        for constraint, value in zip(self.constraints, values[1:], strict=True):
            violation = max(violation, constraint.violation(value))
            infeasibility = max(infeasibility, constraint.violation(value) / constraint.scale)
        return Point(x, tuple(values), self.sign * values[0], violation, infeasibility)


class Outcome(Strict, frozen=True):
    """How a search ended. The numbers are None if no point could be evaluated."""

    success: bool
    message: str
    x: X | None = None
    objective: float | None = None
    max_violation: float | None = None
    feasible: bool = False

    @classmethod
    def at(cls, point: Point | None, message: str, *, success: bool = False) -> "Outcome":
        if point is None or point.failure:
            return cls(success, message)
        return cls(success, message, point.x, point.values[0], point.violation, point.is_feasible)


def shown(x: X, most: int = 20) -> str:
    rest = f", and {len(x) - most:,} more" if len(x) > most else ""
    return f"[{', '.join(f'{each:.8g}' for each in x[:most])}{rest}]"
