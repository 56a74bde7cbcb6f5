"""The points of a sample: a Latin hypercube, a grid, or the rows of a file."""

from collections.abc import Sequence
from itertools import product
from math import isfinite, prod
from pathlib import Path

from contracts.errors import alternatives
from hortus.optimize.solve.formulation import Formulation, X
from hortus.optimize.solve.problem import mistake
from hortus.optimize.solve.spreadsheets import MAX_ROWS, Sheet
from hortus.optimize.solve.variables import Variable

MAX_NUMBERS = 500_000


def latin_hypercube(problem: Formulation, count: int) -> list[X]:
    import numpy as np

    from hortus.optimize.solve.strategies.sampling import hypercube

    _require_size(count, problem)
    ranges = []
    for variable, (low, high) in zip(problem.all_variables, problem.bounds, strict=True):
        if low is None or high is None:
            raise mistake(f"--lhs needs two finite bounds for each variable, and {variable.name} lacks one.")
        ranges.append((variable, low, high))
    return [
        tuple(
            variable.at_fraction(part, low, high)
            for part, (variable, low, high) in zip(row, ranges, strict=True)
        )
        for row in hypercube(np.random.default_rng(problem.seed), count, len(ranges)).tolist()
    ]


def grid(problem: Formulation, axes: Sequence[str]) -> list[X]:
    """Each axis reads `KEY=a,b`. A variable with no axis stays at its start."""
    places = {variable.name: place for place, variable in enumerate(problem.all_variables)}
    numbers: dict[int, list[float]] = {}
    for axis in axes:
        name, _, values = (part.strip() for part in axis.partition("="))
        if (place := places.get(name)) is None:
            raise mistake(
                f"--grid takes a variable and its values, as in width=1,2, and {name!r:.60} is no variable. "
                f"{alternatives(name, places)}"
            )
        if place in numbers:
            raise mistake(f"--grid names {name} twice. Give all its values at once, as in {name}=1,2.")
        numbers[place] = [_number(problem, place, text.strip()) for text in values.split(",")]
    _require_size(prod(map(len, numbers.values())), problem)
    return list(product(*(numbers.get(place, [start]) for place, start in enumerate(problem.start))))


def listed(problem: Formulation, file: Path) -> list[X]:
    sheet, points = Sheet(file, problem), []
    _require_size(len(sheet.rows), problem)
    for row in sheet.rows:
        if (x := sheet.x(row)) is None:
            raise mistake(
                f"{file}, line {row.line}, lies outside the problem's bounds, integers or choices. "
                "Change the row or the problem."
            )
        points.append(x)
    return points


def _number(problem: Formulation, place: int, text: str) -> float:
    variable, (low, high) = problem.all_variables[place], problem.bounds[place]
    number = variable.number(_value(variable, text))
    if number is None or (low is not None and number < low) or (high is not None and number > high):
        allowed = f"a {'whole ' * variable.integer}number within its bounds"
        allowed = f"one of {', '.join(map(str, variable.choices))}" if variable.choices else allowed
        raise mistake(f"--grid gives {variable.name} the value {text!r:.60}, which must be {allowed}.")
    return number


def _value(variable: Variable, text: str) -> object:
    if variable.is_categorical:
        return variable.choice_called(text)
    try:
        return float(text) if isfinite(float(text)) else text
    except ValueError:
        return text


def _require_size(count: int, problem: Formulation) -> None:
    if count > (most := min(MAX_ROWS, MAX_NUMBERS // len(problem.start))):
        raise mistake(
            f"The sample would have {count:,} points, and the limit is {most:,}. Take a smaller one."
        )
