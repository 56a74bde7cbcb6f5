"""Writes a table to a file, as CSV, JSON Lines or Parquet."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from bus.whole_file import whole_file
from contracts.errors import InvalidInput
from hortus.console.output import to_json
from hortus.console.spreadsheet import write_csv

Rows = Iterable[Mapping[str, Any]]

# A row group is held in memory, and one row of `steps` may have a whole prompt.
_ROWS_PER_GROUP = 50_000
_CHARACTERS_PER_GROUP = 16 << 20


def write_table(path: Path, form: str, columns: Mapping[str, str], rows: Rows) -> int:
    """The file appears whole or not at all. Returns the number of rows."""
    count = 0

    def counted() -> Rows:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    with whole_file(path) as file:
        if form == "parquet":
            _write_parquet(file, columns, counted())
        elif form == "jsonl":
            file.writelines(f"{to_json(row)}\n".encode() for row in counted())
        else:
            write_csv(cast(TextIO, codecs.getwriter("utf-8")(file)), columns, counted())
    return count


def _write_parquet(file: BinaryIO, columns: Mapping[str, str], rows: Rows) -> None:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise InvalidInput(
            "missing_extra", f"Parquet needs pyarrow ({error}). Install it: pip install 'hortus[parquet]'"
        ) from None
    schema = pyarrow.schema(columns.items())  # Arrow knows these types by the names that pandas has for them.
    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _row_groups(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


def _row_groups(rows: Rows) -> Iterator[list[Mapping[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(cell) for cell in row.values() if isinstance(cell, str))
        if len(group) == _ROWS_PER_GROUP or size >= _CHARACTERS_PER_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
