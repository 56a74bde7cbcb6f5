"""What makes a function of a recipe a builder: it is public, needs no arguments and names its result."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType, NoneType, SimpleNamespace
from typing import Any, TypeVar, get_type_hints, overload

from hortus.recipes.annotations import type_name

DEFAULT_TAG = "default"
_TAG_ATTRIBUTE = "_builder_tag"

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def builder(tag: str = DEFAULT_TAG) -> Callable[[Function], Function]: ...
@overload
def builder(tag: Function) -> Function: ...
def builder(tag: Any = DEFAULT_TAG) -> Any:
    """Tell apart builders of one type. `builder=TAG` picks one, and the one without a tag is the default."""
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
    """A module's builders, and for each of its other public functions the reason why it is none."""
    builders: list[Builder] = []
    passed_over: dict[str, str] = {}
    for name, function in _own_functions(module).items():
        try:
            returns = _result_type(function)
        except _NoBuilder as reason:
            passed_over[name] = str(reason)
        else:
            builders.append(Builder(name, getattr(function, _TAG_ATTRIBUTE, None), returns, function))
    return builders, passed_over


class _NoBuilder(Exception):
    """Its text completes a sentence that starts with the function's name."""


def _own_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    for name, value in vars(module).items():
        if (
            name.startswith("_")
            or not inspect.isroutine(value)
            or any(value is f for f in functions.values())
        ):
            continue
        if getattr(value, "__module__", None) == module.__name__:
            functions[name] = value
    return functions


def _result_type(function: Callable[..., Any]) -> Any:
    try:
        signature = inspect.signature(function)
        # Resolved alone, because a parameter's annotation may name what only a type checker imports.
        result = SimpleNamespace(__annotations__={"return": signature.return_annotation})
        returns = get_type_hints(result, inspect.unwrap(function).__globals__)["return"]
    except Exception as error:  # An annotation is any expression of the user's.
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
