"""The evaluations in a CSV file, as data for a solve."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from contracts.evaluators import Evaluator
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import Formulation
from hortus.optimize.solve.problem import mistake
from hortus.optimize.solve.spreadsheets import Sheet
from hortus.optimize.solve.stored import Datum, Reusable
from hortus.text import counted

_ELEMENT = re.compile(r"(.*)\[(\d{1,4})\]")

Place = tuple[str, int | None]
"""Where a number belongs in a result: under a key, which may be empty, and at an index, which may be None."""


def reusable(problem: Formulation, file: Path, evaluators: Sequence[Evaluator]) -> Reusable:
    """Returns a result for each row and function whose cells give all that the problem uses of that function."""
    sheet = Sheet(file, problem)
    columns = _output_columns(sheet, problem, evaluators)
    lacking = [
        each
        for each in dict.fromkeys(problem.used_outputs)
        if not each.members(_value(dict.fromkeys(columns[each.evaluator], 0.0)))
    ]
    usable = [name for name in problem.evaluators if all(each.evaluator != name for each in lacking)]
    no_column = f"{file} has no column for {', '.join(map(problem.label, lacking[:10]))}"
    if not usable:
        raise mistake(
            f"{no_column}. Name its columns so. To evaluate its points, use `hortus sample --points`."
        )
    data, outside, empty = list[Datum](), 0, 0
    for row in sheet.rows:
        if (x := sheet.x(row)) is None:
            outside += 1
            continue
        count = len(data)
        for name in usable:
            value = _value({place: sheet.number(row, column) for place, column in columns[name].items()})
            if not any(each.gap(value) for each in problem.used_outputs if each.evaluator == name):
                data.append(Datum(name, x, value, f"{file.name}, line {row.line}"))
        empty += len(data) == count
    remarks = [
        f"{no_column}, so that is evaluated anew." if lacking else "",
        f"{file} has {counted(outside, 'row')} that the bounds or the variables leave out."
        if outside
        else "",
        f"{file} has {counted(empty, 'row')} with a missing result, which cannot be used." if empty else "",
        *(
            f"{file}, line {line}, is left out as a row of units or a summary."
            for line in sorted(sheet.skipped)[:5]
        ),
    ]
    return Reusable(data, list(filter(None, remarks)))


def _output_columns(
    sheet: Sheet, problem: Formulation, evaluators: Sequence[Evaluator]
) -> dict[str, dict[Place, int]]:
    """Returns, for each evaluator, the columns of the outputs that the problem uses."""
    meanings: dict[str, set[tuple[str, str]]] = defaultdict(set)
    by_id = {each.evaluator_id: each for each in evaluators}
    for output in problem.used_outputs:
        name, key = output.evaluator, _key(output)
        for function in (name, by_id[name].function):
            meanings[f"{function}.{key}" if key else function].add((name, key))
        if key:
            meanings[key].add((name, key))
    whole = {each.evaluator for each in problem.used_outputs if each.part is None}
    loose = {heading.casefold(): found for heading, found in meanings.items()}
    columns: dict[str, dict[Place, int]] = defaultdict(dict)
    for column, heading in enumerate(sheet.headings):
        element = _ELEMENT.fullmatch(heading)
        stem = (element[1] if element else heading).removeprefix("outputs.")
        function, _, key = stem.partition(".")
        found = meanings.get(stem) or loose.get(stem.casefold(), set())
        found = found or {(name, key) for name in whole if key and function in (name, by_id[name].function)}
        if column in sheet.variable_columns or not found or _is_fixed_column(sheet, heading):
            continue
        if len(found) > 1:
            choices = " or ".join(sorted(f"{name}.{key}" if key else name for name, key in found))
            raise mistake(
                f"In {sheet.file}, the column {heading:.60} may mean {choices}. Name it as one of them."
            )
        ((name, key),) = found
        place = key, int(element[2]) if element else None
        if (other := columns[name].setdefault(place, column)) != column:
            raise mistake(
                f"In {sheet.file}, {sheet.headings[other]:.60} and {heading:.60} name the same output. Keep one."
            )
    return columns


def _is_fixed_column(sheet: Sheet, heading: str) -> bool:
    """The table `points` has a column `value`, which must not pass for an output with that key."""
    return heading == "value" and sheet.headings[:3] == ["request_id", "point", "evaluator"]


def _key(output: Output) -> str:
    return output.element[0] if output.element else output.part if isinstance(output.part, str) else ""


def _value(numbers: Mapping[Place, float | None]) -> Any:
    """Returns the numbers in the shape of the function's own result. An element that has no column is None."""
    sizes: dict[str, int] = {}
    for key, index in numbers:
        sizes[key] = max(sizes.get(key, 0), 0 if index is None else index + 1)
    parts = {
        key: [numbers.get((key, index)) for index in range(size)] if size else numbers[key, None]
        for key, size in sizes.items()
    }
    return parts.get("", parts)
