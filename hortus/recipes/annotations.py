"""Helpers for type annotations. They treat `list[X]` like `List[X]`, and `X | Y` like `Union`."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin


def members(annotation: Any) -> list[Any]:
    """Returns the types that an annotation allows: several for a union, and one otherwise."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return members(arguments[0])
    if origin in (Union, UnionType):
        return [member for argument in arguments for member in members(argument)]
    return [annotation]


def item_type(annotation: Any) -> Any | None:
    """Returns X for a list of X, and None for any other type."""
    return next(iter(get_args(annotation)), None) if get_origin(annotation) is list else None


def is_subtype(declared: Any, wanted: Any) -> bool:
    """Whether every value of the type `declared` is a `wanted`."""
    return all(any(_is_within(one, other) for other in members(wanted)) for one in members(declared))


def _is_within(declared: Any, wanted: Any) -> bool:
    if item_type(wanted):
        return is_subtype(item_type(declared), item_type(wanted))
    return declared == wanted or wanted in getattr(get_origin(declared) or declared, "__mro__", ())


def is_instance(value: object, annotation: Any) -> bool:
    """`isinstance`, which also looks inside lists."""
    return any(_is_one(value, member) for member in members(annotation))


def _is_one(value: object, annotation: Any) -> bool:
    if items := item_type(annotation):
        return isinstance(value, list) and all(is_instance(item, items) for item in value)
    return annotation is Any or (get_origin(annotation) or annotation) in type(value).__mro__


def type_name(annotation: Any) -> str:
    return " | ".join(map(_name, members(annotation)))


def _name(annotation: Any) -> str:
    if items := item_type(annotation):
        return f"list[{type_name(items)}]"
    return "None" if annotation is NoneType else getattr(annotation, "__name__", str(annotation))
