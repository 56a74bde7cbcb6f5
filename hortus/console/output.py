"""Prints text, tables and JSON. Control characters in text from users and models are escaped."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from hortus.text import aligned, printable


def to_json(value: object, indent: int | None = None) -> str:
    import msgspec

    from contracts.encoding import for_showing

    try:  # It is ASCII only, so it has no control characters.
        return json.dumps(msgspec.to_builtins(value), indent=indent, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return json.dumps(for_showing(value), indent=indent)


def print_json(value: object) -> None:
    click.echo(to_json(value, indent=2))


def print_result(value: object, text: str, *, as_json: bool) -> None:
    """Prints a command's result: `value` with --json, and `text` otherwise."""
    click.echo(to_json(value, indent=2) if as_json else printable(text))


def print_stream(values: Iterable[object], *, as_list: bool, flush: bool = False) -> None:
    """Prints each value on its own line as it arrives, as JSON Lines or as one JSON list."""
    opening = "["
    for value in values:
        print(f"{opening}{to_json(value)}" if as_list else to_json(value), flush=flush)
        opening = ","
    if as_list:
        print("[]" if opening == "[" else "]")


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def warn(*warnings: str) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", err=True)


def print_error(error: Exception | str) -> None:
    say(f"Error: {error}", err=True)
    if re.search(r"(`|: )hortus [a-z]", str(error)) and program() != "hortus":
        say(f"In this shell, type {program()} in place of `hortus`.", err=True)


def ask(prompt: str) -> str:
    """Reads a line, or raises EOFError. The prompt goes to standard error, to keep --json output clean."""
    click.echo(printable(prompt), nl=False, err=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if not line or not sys.stdin.isatty():
        say(line.strip(), err=True)
    if not line:
        raise EOFError
    return line


def print_table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Prints aligned columns. They are never wrapped or cut, so that ids and names can be copied."""
    cells = [columns, *([printable(str(cell)) for cell in row] for row in rows)]
    for number, line in enumerate(aligned(cells)):
        click.secho(line, bold=number == 0)


def command_line(*words: str) -> str:
    """Returns a `hortus` command for the user to paste, with the current command's store options."""
    return f"{program()} {shlex.join(words)}{store_flags()}"


def program() -> str:
    """Returns what starts Hortus in the user's shell, which may not have this environment on its PATH."""
    if chosen := os.environ.get("HORTUS_PROGRAM"):
        return shlex.quote(chosen)
    if shutil.which("hortus"):
        return "hortus"
    script = Path(sys.executable).with_name("hortus")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-m", "hortus"])


def store_flags() -> str:
    """Returns the end of a command that is to reach the same store as the current one."""
    context = click.get_current_context(silent=True)
    options, flags = context.params if context else {}, ""
    if data_dir := options.get("data_dir"):
        flags += f" --data-dir {shlex.quote(data_dir)}"
    if redis_url := options.get("redis_url"):
        from bus.connection.location import without_secrets

        flags += f" --redis-url {shlex.quote(without_secrets(redis_url))}"
    return flags
