"""Loads a verb's tool, builds its config from a recipe, and applies the `KEY=VALUE` settings."""

import inspect
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import click

from contracts.errors import HortusError, InvalidInput, alternatives
from hortus.recipes.annotations import item_type, members
from hortus.recipes.configs import SystemConfig
from hortus.recipes.fields import field_types, is_record_type, leaves, plain
from hortus.recipes.overrides import Override, construct
from hortus.recipes.recipe import Recipe
from hortus.recipes.tool import Tool
from hortus.recipes.user_files import import_from_project, users_code
from workers.usercode.origins import where

AnyTool = Tool[Any]
SomeTool = TypeVar("SomeTool", bound=AnyTool)


def load_tool(verb: str, file: Path | str) -> type[AnyTool]:
    """Returns a verb's Tool class, from a user's file or from a built-in module."""
    with users_code("verb_failed", f"The verb {verb} failed on import"):
        module = import_from_project(file) if isinstance(file, Path) else import_module(file)
    own = {
        cls
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, Tool) and cls.__module__ == module.__name__ and not inspect.isabstract(cls)
    }
    tools = own - {base for cls in own for base in cls.__mro__[1:]}
    if len(tools) != 1:
        found = ", ".join(sorted(cls.__name__ for cls in tools)) or "none"
        raise InvalidInput(
            "bad_verb", f"{file} must define one subclass of Tool with an invoke method, and has {found}."
        )
    tool = tools.pop()
    with users_code("verb_failed", f"The fields of {tool.__name__} in {file} cannot be read"):
        tool.model_rebuild()
    if isinstance(config_type(tool), TypeVar):
        raise InvalidInput(
            "bad_verb",
            f"{tool.__name__} in {file} does not say which config it takes. "
            f"Write, for example, class {tool.__name__}(Tool[SimulationConfig]).",
        )
    return tool


def config_type(tool: type[AnyTool]) -> Any:
    return tool.model_fields["config"].annotation


def prepare(
    tool: type[AnyTool], recipe: Recipe, settings: Mapping[str, str], system: SystemConfig
) -> AnyTool:
    """Returns the tool with its config built and the settings applied."""
    if "config" in settings:
        raise InvalidInput(
            "config_refused",
            "config= cannot be given, because the recipe builds the config. "
            "Change one of its fields with config.KEY=VALUE, or pick another builder with builder=NAME.",
        )
    wanted = config_type(tool)
    choosers = _choosing_keys(tool)
    choices = {settings[key] for key in choosers if key in settings}
    if len(choices) > 1:
        raise InvalidInput("conflicting_keys", "suite= and builder= mean the same. Give one of them.")
    chooser = next((key for key in choosers if key in settings), choosers[0])
    builder = recipe.choose(wanted, settings.get(chooser), key=chooser)
    values = {"config": recipe.build(builder, wanted), "system": system}
    keys = {key: text for key, text in settings.items() if key not in choosers or key in tool.model_fields}
    return _make(tool, values, keys, builder.name)


def invoke_user_verb(verb: str, tool: AnyTool, settings: dict[str, str]) -> int:
    """Runs a user's verb and returns its exit code. `sys.exit` and click's exceptions pass through."""
    try:
        code: object = tool.invoke(settings)
    except (HortusError, click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
        raise
    except Exception as error:
        raise InvalidInput("verb_failed", f"The verb {verb} failed: {where(error)}") from error
    if code is None or (type(code) is int and 0 <= code <= 255):
        return code or 0
    raise InvalidInput(
        "bad_verb", f"The verb {verb} returned {code!r:.80}. Return an exit code from 0 to 255, or None."
    )


def overridden(tool: SomeTool, settings: Mapping[str, str]) -> SomeTool:
    """Returns a copy of the tool with more settings applied."""
    values = {name: getattr(tool, name) for name in tool.model_fields_set}
    return _make(type(tool), values, settings, tool._builder)


def _make(cls: type[SomeTool], values: dict[str, Any], settings: Mapping[str, str], builder: str) -> SomeTool:
    paths = {key: _path(key, cls, values["config"], builder) for key in settings}
    tool = construct(cls, values, [Override(key, text, paths[key]) for key, text in settings.items()])
    tool._builder = builder
    return tool


def _choosing_keys(tool: type[AnyTool]) -> list[str]:
    takes_list = any(map(item_type, members(config_type(tool))))
    return ["suite", "builder"] if takes_list else ["builder"]


def _path(key: str, tool: type[AnyTool], config: Any, builder: str) -> tuple[str, ...]:
    """Returns the path of attributes from the tool to the field that `key` names."""
    first, *rest = key.split(".")
    config_keys = _first_steps(config)
    # A builder is often named like a field of its config: `env` may be a prefix, a field, or both.
    prefixed = first == builder and bool(rest)
    if prefixed and rest[0] in config_keys:
        return ("config", *rest)
    if first in tool.model_fields and not (first in tool._yielding_fields and first in config_keys):
        return (first, ".".join(rest)) if first in tool._dotted_key_fields and rest else (first, *rest)
    if first in config_keys:
        return ("config", first, *rest)
    if prefixed:
        return ("config", *rest)
    raise _unknown_key(key, tool, config)


def _first_steps(config: Any) -> set[str]:
    if isinstance(config, list):
        return {step for index, item in enumerate(config) for step in (str(index), *_first_steps(item))}
    if isinstance(config, Mapping):
        return set(config)
    return set(field_types(type(config))) if is_record_type(type(config)) else set()


def _unknown_key(key: str, tool: type[AnyTool], config: Any) -> InvalidInput:
    known = {*tool.model_fields, *_choosing_keys(tool)} - {"config", "system"}
    own = {name: field.default for name, field in tool.model_fields.items() if name in known}
    for dotted, _ in (*leaves(plain(own)), *leaves(plain(config))):
        known.add(".".join(step for step in dotted.split(".") if not step.isdigit()))
    return InvalidInput("unknown_key", f"There is no key {key}. {alternatives(key, known - {''}, most=40)}")
