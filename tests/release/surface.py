"""All that users may type, as sorted lines. `python -m tests.release.surface` writes them to surface.txt."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pydantic

from hortus import api
from hortus.cli import main
from hortus.diffing import Difference
from hortus.optimize.solving.api import Keys, Solution
from hortus.reports import Replay, Summary, Waiting
from hortus.tables import columns
from hortus.tracing import Attempt, Trace

PINNED = Path(__file__).with_name("surface.txt")
MODULES = ("hortus", "hortus.mcp", "hortus.recipes", "hortus.testing")
SINGLE_NAMES = ("hortus.worlds.garden:Garden", "hortus.worlds.arena:Arena")
TABLES = ("events", "decisions", "metrics", "points")
RETURNED = (Attempt, Difference, Replay, Solution, Summary, Trace, Waiting)


def lines():
    found = {*_commands(), *(f"table {name} {column}" for name in TABLES for column in columns(name))}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            found.update(_described(f"{module.__name__}.{name}", getattr(module, name)))
    for module, name in (each.split(":") for each in SINGLE_NAMES):
        found.update(_described(f"{module}.{name}", getattr(import_module(module), name)))
    for cls in RETURNED:
        found.update(f"returned {cls.__name__}.{field}" for field in _fields(cls))
    found.update(f"hortus.run({option}=)" for option in api.RunOptions.__annotations__)
    found.update(f"hortus.solve({key}=)" for key in Keys.__annotations__)
    return sorted(found)


def _commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"$ hortus {name}"
        for parameter in main.get_command(context, name).params:
            if isinstance(parameter, click.Option):
                yield from (f"$ hortus {name} {flag}" for flag in parameter.opts)


def _described(path, value):
    yield path
    if inspect.isfunction(value):
        yield from _parameters(path, value)
    elif inspect.isclass(value):
        yield from (f"{path}.{field}" for field in _fields(value))
        for name, member in vars(value).items():
            if not name.startswith(("_", "model_")) and (
                inspect.isfunction(member) or isinstance(member, property)
            ):
                yield from _described(f"{path}.{name}", member)


def _parameters(path, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{path}({each.name}=)"
        elif each.kind is not each.VAR_KEYWORD:
            yield f"{path}({place}: {each.name})"


def _fields(cls):
    if issubclass(cls, msgspec.Struct):
        return cls.__struct_fields__
    if issubclass(cls, pydantic.BaseModel):
        return cls.model_fields
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else ()


if __name__ == "__main__":
    PINNED.write_text("\n".join(lines()) + "\n")
