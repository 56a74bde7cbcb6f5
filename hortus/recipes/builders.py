"""Finds a recipe's builders: its public functions that need no arguments and have a return annotation."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType, NoneType, SimpleNamespace
from typing import Any, TypeVar, get_type_hints, overload

from contracts.annotations import signature_of
from hortus.recipes.annotations import type_name

DEFAULT_TAG = "default"
_TAG_ATTRIBUTE = "_builder_tag"

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def builder(tag: str = DEFAULT_TAG) -> Callable[[Function], Function]: ...
@overload
def builder(tag: Function) -> Function: ...
def builder(tag: Any = DEFAULT_TAG) -> Any:
    """Tags a builder, to tell it from others of its type. `builder=TAG` picks it. `@builder` marks the default."""
    if callable(tag):  # Written as `@builder`, without the brackets.
        return builder()(tag)
    if not isinstance(tag, str) or not tag:
        raise TypeError(f'A builder\'s tag is a word, as in @builder("eval"), not {tag!r}.')

    def mark(function: Function) -> Function:
        setattr(function, _TAG_ATTRIBUTE, tag)
        return function

    return mark


@dataclass(frozen=True)
class Builder:
    name: str
    tag: str | None
    returns: Any
    function: Callable[[], Any]

    def __str__(self) -> str:
        tag = f" (tag {self.tag})" if self.tag else ""
        return f"{self.name}() -> {type_name(self.returns)}{tag}"


def find_builders(module: ModuleType) -> tuple[list[Builder], dict[str, str]]:
    """Returns a module's builders, and why each of its other public functions is not a builder."""
    builders: list[Builder] = []
    non_builders: dict[str, str] = {}
    for name, function in _own_functions(module).items():
        try:
            returns = _result_type(function)
        except _NoBuilder as reason:
            non_builders[name] = str(reason)
        else:
            builders.append(Builder(name, getattr(function, _TAG_ATTRIBUTE, None), returns, function))
    return builders, non_builders


class _NoBuilder(Exception):
    """A function is not a builder. The message completes a sentence that starts with the function's name."""


def _own_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    for name, value in vars(module).items():
        is_own = inspect.isroutine(value) and getattr(value, "__module__", None) == module.__name__
        if is_own and not name.startswith("_") and not any(value is f for f in functions.values()):
            functions[name] = value
    return functions


def _result_type(function: Callable[..., Any]) -> Any:
    try:
        signature = signature_of(function)
        # Only the return annotation is resolved. The others may name types that only a type checker imports.
        result = SimpleNamespace(__annotations__={"return": signature.return_annotation})
        returns = get_type_hints(result, inspect.unwrap(function).__globals__)["return"]
    except Exception as error:  # An annotation can be any expression, so it can raise anything.
        raise _NoBuilder(f"has a return annotation that cannot be read: {error}") from None
    if returns in (signature.empty, NoneType):
        raise _NoBuilder("has no return annotation that names a config")
    if inspect.iscoroutinefunction(function):
        raise _NoBuilder("is async")
    try:
        signature.bind()
    except TypeError:
        raise _NoBuilder("needs arguments") from None
    return returns
