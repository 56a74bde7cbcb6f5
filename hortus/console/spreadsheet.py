"""CSV in which text stays text."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from hortus.text import printable

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001 (the wide forms do too)


def write_csv(file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # All text is quoted, so that a spreadsheet which splits at semicolons or tabs finds no cell inside it.
    print(",".join(columns), file=file)
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows
    )


def _inert(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text
