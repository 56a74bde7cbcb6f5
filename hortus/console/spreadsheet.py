"""Writes CSV, escaping any text that a spreadsheet would run as a formula."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from hortus.text import printable

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001 (wide forms count too)


def write_csv(file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # All text is quoted, so that a spreadsheet does not split it at semicolons or tabs.
    print(",".join(columns), file=file)
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(_escaped(cell) if isinstance(cell, str) else cell for cell in row.values())


def _escaped(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text
