"""The tables `points` and `front` of a solve, which have a column for each variable and each output."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from contracts.encoding import encode
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import Formulation, X
from hortus.optimize.solve.points import Points, numbers_of
from hortus.runs.driver import Table

MAX_COLUMNS = 1_000
"""With more variables, or more outputs, than this, they have no columns of their own."""


def points_table(points: Points, fixed: Mapping[str, str]) -> Table:
    """A row for each evaluation. `fixed` has the columns that come first."""
    found = [numbers_of(each.call.evaluator, each.result.value) for each in points.evaluations]
    has_files = any(each.files for each in points.evaluations)
    fixed = {**fixed, "files": "string"} if has_files else fixed
    own = _OwnColumns(points.problem, (output for numbers in found for output in numbers), fixed)

    def rows() -> Iterator[tuple[Any, ...]]:
        for each, numbers in zip(points.evaluations, found, strict=True):
            (evaluator, x), (value, gradient, failure) = each.call, each.result
            yield (
                *(each.request_id, points.numbers[x], evaluator, _json_cell(x)),
                "failed" if failure else "reused" if each.is_reused else "ok",
                *((float(value), None) if isinstance(value, int | float) else (None, _json_cell(value))),
                *(_json_cell(gradient), failure, each.generation, each.duration_ms),
                *([each.files] if has_files else []),
                *own.cells(x, numbers),
            )

    return Table({**fixed, **own.types}, rows())


def front_table(points: Points, fixed: Mapping[str, str]) -> Table:
    """A row for each point of the front. With one objective, that is the best feasible point alone."""
    front = points.front()
    found = [
        {
            it: n
            for name, each in member.evaluations.items()
            for it, n in numbers_of(name, each.result.value).items()
        }
        for member in front
    ]
    objectives = [each.output for each in points.problem.objectives]
    own = _OwnColumns(
        points.problem, [*objectives, *(output for numbers in found for output in numbers)], fixed
    )
    rows = (
        (member.number, _json_cell(member.point.x), *own.cells(member.point.x, numbers))
        for member, numbers in zip(front, found, strict=True)
    )
    return Table({**fixed, **own.types}, rows)


class _OwnColumns:
    """The columns of the variables and the outputs. A name that is taken gets `variables.` or `outputs.` before it."""

    def __init__(self, problem: Formulation, outputs: Iterable[Output], taken: Container[str]) -> None:
        self._variables = problem.all_variables if len(problem.start) <= MAX_COLUMNS else []
        self._outputs = list(dict.fromkeys(outputs))
        if len(self._outputs) > MAX_COLUMNS:
            self._outputs = [each.output for each in problem.objectives]
        self.types: dict[str, str] = {}
        for each in self._variables:
            kind = "string" if each.is_categorical else "int64" if each.integer else "float64"
            self.types[f"variables.{each.name}" if each.name in taken else each.name] = kind
        for label in map(problem.label, self._outputs):
            self.types[f"outputs.{label}" if label in taken or label in self.types else label] = "float64"

    def cells(self, x: X, numbers: Mapping[Output, float | None]) -> Iterator[Any]:
        for each, number in zip(self._variables, x, strict=False):
            yield (
                str(each.value(number)) if each.is_categorical else round(number) if each.integer else number
            )
        yield from map(numbers.get, self._outputs)


def _json_cell(value: object) -> str | None:
    return None if value is None else encode(value).decode()
