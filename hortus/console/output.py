"""Printing. Text from users and models stays text: it can neither drive a terminal nor act as markup."""

import json
import math
import shlex
import sys
from collections.abc import Iterable, Sequence

import click

from hortus.text import printable


def to_json(value: object, indent: int | None = None) -> str:
    import msgspec

    plain = msgspec.to_builtins(value)
    try:
        return json.dumps(plain, indent=indent, allow_nan=False)  # All ASCII, so with no control characters.
    except (TypeError, ValueError):
        return json.dumps(_within_json(plain), indent=indent)


def _within_json(value: object) -> object:
    """A state or a metric may hold what JSON cannot: a tuple as a key becomes text, and inf or nan null."""
    if isinstance(value, dict):
        return {
            to_json(key) if isinstance(key, tuple) else key: _within_json(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(_within_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: object) -> None:
    click.echo(to_json(value, indent=2))


def print_stream(values: Iterable[object], *, as_list: bool, flush: bool = False) -> None:
    """A line each, as they come: JSON Lines, or one JSON list."""
    opening = "["
    for value in values:
        print(f"{opening}{to_json(value)}" if as_list else to_json(value), flush=flush)
        opening = ","
    if as_list:
        print("[]" if opening == "[" else "]")


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def ask(prompt: str) -> str:
    """On standard error, which leaves standard output to --json. Raises EOFError if no line comes."""
    click.echo(printable(prompt), nl=False, err=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if not line or not sys.stdin.isatty():
        say(line.strip(), err=True)
    if not line:
        raise EOFError
    return line


def print_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that ids and names can be copied."""
    lines = [list(columns), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        click.secho("  ".join(map(str.ljust, line, widths)).rstrip(), bold=number == 0)


def command_line(*words: str) -> str:
    """A command to paste, which reaches the same store as the one that is running."""
    context = click.get_current_context(silent=True)
    options = context.params if context else {}
    line = shlex.join(["hortus", *words])
    if data_dir := options.get("data_dir"):
        line += f" --data-dir {shlex.quote(data_dir)}"
    if redis_url := options.get("redis_url"):
        from bus.connection.location import without_secrets

        line += f" --redis-url {shlex.quote(without_secrets(redis_url))}"
    return line
