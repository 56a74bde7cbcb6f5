"""Reads points from a CSV file, as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from contracts.errors import InvalidInput
from hortus.optimize.solve.formulation import Formulation, X
from hortus.optimize.solve.problem import mistake
from hortus.optimize.solve.variables import Variable

SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 10_000_000
MAX_ROWS = 10_000

_DELIMITERS = ",;\t"
_MOST_ROWS_ABOVE_HEADER = 100
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_NO_VALUE = re.compile(r"|-+|#.*|n/?a|nan|[+-]?inf|none|null|error|fail(ed)?", re.IGNORECASE)
_SUMMARY = re.compile(r"(mean|average|median|sum|total):?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """The rows below the header, which is the first row that names every variable.

    headings: the header's cells, without spaces at their ends.
    variable_columns: the column of each variable.
    skipped: the lines of a row of units below the header, and of rows such as a mean at the end.
    """

    def __init__(self, file: Path, problem: Formulation) -> None:
        self.file, self._problem = file, problem
        self._delimiter, header, self.rows = _split(file, _text(file), problem)
        self.headings = header.cells
        self.variable_columns = _variable_columns(self.headings, problem) or []
        if len(self.rows) > MAX_ROWS:
            raise mistake(f"{file} has {len(self.rows):,} rows, and the limit is {MAX_ROWS:,}.")
        self.skipped = [self.rows.pop(0).line] if self.rows and self._is_units(self.rows[0]) else []
        while self.rows and self._is_summary(self.rows[-1]):
            self.skipped.append(self.rows.pop().line)
        if not self.rows:
            raise mistake(f"{file} has no rows below its header.")
        for row in self.rows:
            if any(row.cells[len(self.headings) :]):
                raise mistake(
                    f"{file}, line {row.line}, has more cells than the header. If its numbers have decimal commas, "
                    "save it with semicolons between the cells."
                )
            row.cells.extend([""] * (len(self.headings) - len(row.cells)))
        for column in self.variable_columns:
            self.require_unique(column)
        numbers = [cell for row in self.rows for cell in row.cells if _NUMBER.fullmatch(cell)]
        clear = [cell for cell in numbers if not _MAY_BE_THOUSANDS.fullmatch(cell)]
        self._marks_seen = {mark for mark in ".," if any(mark in cell for cell in numbers)}
        self._decimal_marks = {mark for mark in ".," if any(mark in cell for cell in clear)}

    def require_unique(self, column: int) -> None:
        if self.headings.count(self.headings[column]) > 1:
            raise mistake(f"{self.file} has two columns named {self.headings[column]:.60}. Keep one of them.")

    def x(self, row: Row) -> X | None:
        """Returns the row's point, or None if it lies outside the problem's bounds, integers or choices."""
        pairs = zip(self._problem.all_variables, self.variable_columns, strict=True)
        numbers = [variable.number(self._value(row, column, variable)) for variable, column in pairs]
        x = tuple(number for number in numbers if number is not None)
        return x if len(x) == len(numbers) and self._problem.contains(x) else None

    def number(self, row: Row, column: int) -> float | None:
        """Returns None for a cell that is empty or marks a failure, such as #N/A."""
        cell = row.cells[column].replace("\N{MINUS SIGN}", "-")
        if _NO_VALUE.fullmatch(cell):
            return None
        if not (_NUMBER.fullmatch(cell) and math.isfinite(number := float(cell.replace(",", ".")))):
            raise self._bad_cell(
                row, column, "is no plain number. Save it without units or thousands separators"
            )
        if _MAY_BE_THOUSANDS.fullmatch(cell) and not self._is_decimal_mark(cell[-4]):
            raise self._bad_cell(
                row,
                column,
                "may have a thousands separator. Leave those out. If it is a decimal mark, add a 0 at the end",
            )
        return number

    def _is_units(self, row: Row) -> bool:
        """A cell that begins with a digit may be a number with its unit, unless it is like 1/s."""
        return not any(
            re.match(r"\W?[\d.,]*\d(?![\d/])", cell) for cell in row.cells
        ) and not self._has_choice(row)

    def _is_summary(self, row: Row) -> bool:
        return bool(_SUMMARY.fullmatch(next(filter(None, row.cells)))) and not self._has_choice(row)

    def _has_choice(self, row: Row) -> bool:
        cells = dict(enumerate(row.cells))
        pairs = zip(self._problem.all_variables, self.variable_columns, strict=True)
        return any(
            it.is_categorical and it.number(it.choice_called(cells.get(column, ""))) is not None
            for it, column in pairs
        )

    def _is_decimal_mark(self, mark: str) -> bool:
        """Other numbers may show what the mark means. If none does, the delimiter tells."""
        if self._decimal_marks:
            return self._decimal_marks == {mark}
        usual = {",": ".", ";": ","}.get(self._delimiter)  # Tabs go with either mark.
        return mark == usual and self._marks_seen == {mark}

    def _value(self, row: Row, column: int, variable: Variable) -> object:
        cell = row.cells[column]
        if variable.is_categorical and cell:
            # A spreadsheet, and `hortus table`, may put an apostrophe before text that looks like a formula.
            return variable.choice_called(cell if cell in variable.choices else cell.removeprefix("'"))
        if (number := self.number(row, column)) is None:
            raise self._bad_cell(row, column, "gives the variable no value. Fill it in, or delete the row")
        return number

    def _bad_cell(self, row: Row, column: int, cause: str) -> InvalidInput:
        place = f"{self.file}, line {row.line}, column {self.headings[column]:.60}"
        return mistake(f"{place}: {row.cells[column]!r:.60} {cause}.")


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise mistake(f"{file} has more than {MAX_BYTES:,} bytes, which is the limit.")
    except OSError as error:
        raise mistake(f"{file} cannot be read: {error.strerror}. Check the path.") from None
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise mistake(f'{file} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None


def _split(file: Path, text: str, problem: Formulation) -> tuple[str, Row, list[Row]]:
    """Returns the delimiter, the header and the rows. The right delimiter makes the widest header."""
    found, causes = [], []
    for delimiter in _DELIMITERS:
        try:
            rows = list(_rows(text, delimiter))
        except csv.Error as error:
            causes.append(f" It is not valid CSV: {error}.")
            continue
        top = enumerate(rows[:_MOST_ROWS_ABOVE_HEADER])
        if (place := next((n for n, row in top if _variable_columns(row.cells, problem)), None)) is not None:
            found.append((delimiter, rows[place], rows[place + 1 :]))
    if not found:
        names = ", ".join(each.name for each in problem.all_variables[:20])
        raise mistake(f"{file} has no header row that names every variable: {names}.{''.join(causes[:1])}")
    # A single column looks the same with every delimiter, and then a comma in it is a decimal one.
    return max(found, key=lambda it: (len(it[1].cells), it[0] == ";"))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(reader.line_num, stripped)


def _variable_columns(headings: Sequence[str], problem: Formulation) -> list[int] | None:
    """Returns None unless each variable has a column. Case counts only if it tells two columns apart."""
    exact = {heading: column for column, heading in enumerate(headings)}
    loose = {heading.casefold(): column for heading, column in exact.items()}
    columns: dict[int, None] = {}
    for place, variable in enumerate(problem.all_variables):
        spellings = [
            f"variables.{variable.name}",
            variable.name,
            *([] if problem.variables else [f"x{place}"]),
        ]
        matches = [*(exact.get(it) for it in spellings), *(loose.get(it.casefold()) for it in spellings)]
        if (column := next((it for it in matches if it is not None), None)) is None or column in columns:
            return None
        columns[column] = None
    return list(columns)
