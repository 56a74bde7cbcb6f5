"""`Solution`, which is read from the store: a solve's outcome if it has ended, or else its best point so far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from shlex import quote
from typing import Any

import msgspec

from contracts.status import ShownStatus
from hortus.api.run import Run
from hortus.console.output import command_line
from hortus.optimize.solve.formulation import Formulation, Outcome, Point, shown
from hortus.optimize.solve.points import Evaluated, Points
from hortus.optimize.solve.variables import Value
from hortus.runs.handle import Handle
from hortus.text import aligned

_MOST_ROWS = 12


@dataclass(frozen=True)
class Solution:
    """What a solve found. Without `success`, `x` is the best point seen, or None if none could be evaluated.

    success: the method converged at a point that Hortus found feasible. It may be a local optimum.
    max_violation: the most by which `x` misses a constraint.
    points: the distinct points that this solve evaluated. `failed` counts those at which a function failed.
    reused: the points that it took from earlier solves and files instead.
    first_failure: the first point that failed, and why.
    variables: `x` by the variables' names. It is empty if they have none.
    constraints: for each, its `constraint` as text, its `value` at `x`, its `margin`, and whether it is `kept`.
    outputs: the other outputs at `x`, by name.
    front: with several objectives, the best trade-offs. Each has `variables`, `objectives`, `constraints` and more.
    idle: the variables that had no effect.
    noise: the relative noise that the solve noticed, if none was declared.
    """

    run: Run
    status: ShownStatus
    success: bool
    message: str
    x: list[float] | None
    objective: float | None
    max_violation: float | None
    feasible: bool
    points: int
    reused: int
    failed: int
    first_failure: str | None
    variables: dict[str, Value] = field(default_factory=dict)
    constraints: list[dict[str, Any]] = field(default_factory=list)
    outputs: dict[str, float | None] = field(default_factory=dict)
    front: list[dict[str, Any]] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)
    noise: float | None = None

    def __str__(self) -> str:
        name, lines = quote(self.run.name), [f"{self.run.name}: {self.message}"]
        counts = [(self.failed, "failed"), (self.reused, "more reused")]
        rows = {}
        if self.x is not None and not self.front:
            rows["x"] = _assignments(self.variables) if self.variables else shown(tuple(self.x))
            rows["objective"] = f"{self.objective:.10g}"
            rows["violation"] = f"{self.max_violation:.3g}{'' if self.feasible else ' (not feasible)'}"
        rows["points"] = ", ".join([f"{self.points:,}", *(f"{n:,} {what}" for n, what in counts if n)])
        if self.outputs and not self.front:
            rows["outputs"] = _assignments(self.outputs)
        lines += (f"  {label:<10} {text}" for label, text in rows.items())
        if self.front:
            lines += [
                "",
                *_front_lines(self.front),
                f"For all of the front: {command_line('table', self.run.name, 'front')}",
            ]
        elif self.constraints:
            lines += ["", *_constraint_lines(self.constraints)]
        if self.idle:
            lines.append(
                f"No effect on any objective or constraint, wherever it alone was changed: {', '.join(self.idle)}"
            )
        if self.noise:
            lines.append(
                f"The outputs are noisy, by about {self.noise:.1g} of their size, so the result is uncertain. "
                f"To allow for that from the start, solve with noise = {self.noise:.1g} and --from {name}"
            )
        if self.first_failure:
            lines.append(f"The first failure: {self.first_failure}")
            lines.append(
                f"If the cause has passed: {command_line('resume', self.run.name, '--retry-failed')}"
            )
        return "\n".join(lines)


def solution(points: Points, run: Handle) -> Solution:
    status, problem = run.summary().status, points.problem
    if (outcome := points.outcome) is None:
        best = min((each.point for each in points.evaluated), key=lambda point: point.rank, default=None)
        so_far = "This is the best point so far." if best and not best.failure else "It has no point yet."
        state = "has reached max_evals" if run.header().pause_reason == "max_evals" else f"is {status}"
        outcome = Outcome.at(best, f"The solve {state}. {so_far}")
    chosen = [each for each in points.evaluated if each.point.x == outcome.x]
    design = points.design(chosen[0]) if chosen else None
    front = points.front() if problem.further else []
    evaluated = {each.call.x for each in points.evaluations if not each.is_reused}
    failures = [each for each in points.evaluated if each.point.failure and not each.is_reused]
    return Solution(
        run=Run(run),
        status=status,
        success=outcome.success,
        message=outcome.message + _not_evaluated([*chosen, *front]),
        x=list(outcome.x) if outcome.x else None,
        objective=outcome.objective,
        max_violation=outcome.max_violation,
        feasible=outcome.feasible,
        points=len(evaluated),
        reused=len(points.numbers.keys() - evaluated),
        failed=len(failures),
        first_failure=_failure_text(failures[0]) if failures else None,
        variables=design.variables if design and problem.variables else {},
        constraints=msgspec.to_builtins(design.constraints) if design else [],
        outputs=design.outputs if design else {},
        front=msgspec.to_builtins(list(map(points.design, front))),
        idle=list(outcome.idle),
        noise=outcome.noise,
    )


def _not_evaluated(reported: Sequence[Evaluated]) -> str:
    rows = list(dict.fromkeys(it.row for each in reported for it in each.evaluations.values() if it.row))
    if not rows:
        return ""
    rest = f"; and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return (
        f" The result rests on numbers that were not evaluated, and may be rounded: {'; '.join(rows[:5])}{rest}. "
        "To check them, evaluate those rows with `hortus sample --points`, and solve --from that sample too."
    )


def progress_text(name: str, points: int, best: Point | None, problem: Formulation) -> str:
    if best is None:
        return f"{name}: {points:,} points"
    if not best.is_feasible:
        return f"{name}: {points:,} points, none feasible yet; the nearest misses by {best.violation:.3g}"
    place = _assignments(problem.named(best.x), most=4) if problem.variables else shown(best.x, most=4)
    return f"{name}: {points:,} points, best feasible {best.values[0]:.8g} at {place}"


def _assignments(values: Mapping[str, Value | None], most: int = 20) -> str:
    rest = f", and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(f"{name} = {_cell(value)}" for name, value in list(values.items())[:most]) + rest


def _cell(value: Value | None, digits: int = 8) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else "NaN" if value is None else str(value)


def _constraint_lines(constraints: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Of many constraints, those that are missed or have the least margin are shown."""
    is_long = len(constraints) > _MOST_ROWS
    listed = sorted(constraints, key=lambda it: (it["kept"], it["margin"])) if is_long else constraints
    rows = [
        [it["constraint"], _cell(it["value"]), _cell(it["margin"], 3), "" if it["kept"] else "missed"]
        for it in listed[:_MOST_ROWS]
    ]
    yield from (f"  {line}" for line in aligned([["constraint", "value", "margin", ""], *rows]))
    if is_long:
        yield f"  and {len(constraints) - _MOST_ROWS:,} more, which --json lists"


def _front_lines(front: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Of a long front, both ends and evenly spaced members are shown."""
    places = sorted({round(row * (len(front) - 1) / (_MOST_ROWS - 1)) for row in range(_MOST_ROWS)})
    members = [[*front[n]["objectives"].items(), *front[n]["variables"].items()][:_MOST_ROWS] for n in places]
    rows = [[name for name, _ in members[0]], *([_cell(value, 6) for _, value in each] for each in members)]
    return (f"  {line}" for line in aligned(rows))


def _failure_text(failed: Evaluated) -> str:
    cause = str(failed.point.failure)
    if " at x = " in cause:
        return cause
    evaluator = next((name for name, each in failed.evaluations.items() if each.result.failure), "The point")
    return f"{evaluator} at x = {shown(failed.point.x)}: {cause}"
