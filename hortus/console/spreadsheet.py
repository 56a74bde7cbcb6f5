"""Writes CSV, escaping any text that a spreadsheet would run as a formula."""

import csv
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from hortus.text import printable

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001 (wide forms count too)


def write_csv(file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # All text is quoted, so that a spreadsheet does not split it at semicolons or tabs.
    print(",".join(map(_heading, columns)), file=file)
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(_escaped(cell) if isinstance(cell, str) else cell for cell in row.values())


def _heading(name: str) -> str:
    """A solve's columns are named by the user. Only a name that could be misread is quoted."""
    return name if re.fullmatch(r"[\w.\[\]]+", name) else '"{}"'.format(_escaped(name).replace('"', '""'))


def _escaped(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text
