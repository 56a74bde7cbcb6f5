"""All that is kept for good, as sorted lines. `python -m tests.release.surface` writes them to surface.txt."""

import dataclasses
import inspect
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import click
import msgspec
import pydantic

from contracts.aliases import stored_module, stored_name
from contracts.messages import Omitted, RecentEvent, ToolSchema
from contracts.stored_spec import CodeRef
from hortus.analysis.diff import Difference
from hortus.analysis.steps import Attempt, TurnStep
from hortus.analysis.tables import columns
from hortus.analysis.trace import Timing, Trace
from hortus.api.start import RunOptions
from hortus.cli import main
from hortus.inspector.routes import VIEWS
from hortus.optimize.solve.api import Keys
from hortus.recipes import REGISTRY
from hortus.runs.summary import Replay, Summary, Waiting
from hortus.testing.answers import ModelRequest
from scripts.code_scan import Source
from scripts.make_reference import own_names

PINNED = Path(__file__).with_name("surface.txt")
ROOT = Path(__file__).parents[2]
PACKAGES = ("bus", "contracts", "hortus", "workers")
MODULES = ("hortus", "hortus.mcp", "hortus.recipes", "hortus.testing")
WORLDS = ("hortus.worlds.garden.Garden", "hortus.worlds.arena.Arena")
ADAPTER = "hortus.train.pettingzoo.WorldEnv"
VERBS = ("play", "replay", "sim", "train")
TABLES = ("events", "decisions", "steps", "metrics", "points")
RETURNED = (Attempt, Difference, Omitted, RecentEvent, Replay, Summary, Timing, ToolSchema, Trace, Waiting)
RETURNED += (ModelRequest, TurnStep)
# Users never type these, but stored specs name them by their import paths, with their fields.
STORED = (
    "contracts.model.Person",
    "hortus.mcp.tool.McpTool",
    "hortus.optimize.solving.driver.Solve",
    "hortus.policies.chance.RandomModel",
    "hortus.policies.fake.FakeModel",
    "hortus.policies.language.LiteLLMModel",
    "hortus.policies.trained.TrainedModel",
    "hortus.simulating.driver.Sim",
    "hortus.train.driver.Training",
    "workers.executor.evaluating.Evaluate",
)
# For each of these meanings, a test brings it about with a real command and expects its code.
EXIT_CODES = {
    "the run has finished": 0,
    "the run is detached": 0,
    "the run is asleep": 0,
    "the run has failed": 1,
    "the run is cancelled": 1,
    "an evaluation has failed": 1,
    "a solve has no feasible optimum": 1,
    "a checked worker is unhealthy": 1,
    "the user has made a mistake": 2,
    "the run is paused": 3,
    "the store is full": 3,
    "the command is interrupted": 130,
}


@cache
def lines():
    found = {*_commands(), *(f"table {name} {column}" for name in TABLES for column in columns(name))}
    found.update(f"inspector {view}" for view in VIEWS)
    for file in (file for package in PACKAGES for file in ROOT.glob(f"{package}/**/*.py")):
        found.update(f"variable {name}" for name in re.findall(r"HORTUS_[A-Z_]+", file.read_text()))
    for module in map(import_module, MODULES):
        for name in module.__all__:
            found.update(_described(f"{module.__name__}.{name}", getattr(module, name)))
    found.update(_described("hortus.recipes.REGISTRY", type(REGISTRY)))
    for verb in VERBS:
        tool = resolve_name(f"hortus.verbs.{verb}.{verb.title()}Tool")
        found.update(f"$ hortus {verb} {key}=" for key in tool.model_fields)
    for path in WORLDS:  # Their methods are those of any world.
        found.update([path, *(f"{path}.{field}" for field in _fields(resolve_name(path)))])
    found.update([ADAPTER, *_parameters(ADAPTER, resolve_name(ADAPTER).__init__)])
    for cls in RETURNED:
        found.update(f"returned {cls.__name__}.{field}" for field in _fields(cls))
    for path in STORED:
        module, _, name = path.rpartition(".")
        cls = resolve_name(CodeRef(module, name).path)
        module = stored_module(cls.__module__)  # As a new run would store it.
        stored = f"stored {module}.{stored_name(module, cls.__name__)}"
        found.update([stored, *(f"{stored}.{field}" for field in _fields(cls))])
    found.update(f"hortus.run({option}=)" for option in RunOptions.__annotations__)
    found.update(f"hortus.solve({key}=)" for key in Keys.__annotations__)
    source = Source([ROOT / package for package in PACKAGES])
    found.update(f"error {code}" for code in source.error_codes())
    found.update(f"pause {reason}" for reason in source.pause_reasons())
    found.update(f"exit {code} when {meaning}" for meaning, code in EXIT_CODES.items())
    return tuple(sorted(found))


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
        if issubclass(value, Exception) and "__init__" in vars(value):
            yield from _parameters(path, value.__init__)
        for name in own_names(value):
            if not name.startswith(("_", "model_")):
                member = getattr(value, name)
                yield f"{path}.{name}"
                yield from _parameters(f"{path}.{name}", member) if inspect.isroutine(member) else ()


def _parameters(path, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{path}({each.name}=)"
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{path}({place}: {each.name})"


def _fields(cls):
    if issubclass(cls, msgspec.Struct):
        return cls.__struct_fields__
    if issubclass(cls, pydantic.BaseModel):
        return cls.model_fields
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else ()


if __name__ == "__main__":
    PINNED.write_text("\n".join(lines()) + "\n")
