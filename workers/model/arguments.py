"""Fitting a model's arguments to an action's schema. Small models write "5" for 5, and null for a default."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, filterfalse, islice, repeat
from typing import Any, NoReturn

import msgspec

from contracts.encoding import MAX_NESTING, encode, storable
from contracts.messages import ToolSchema

Schema = dict[str, Any]

_NUMBERS = {"integer", "number"}
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def json_type(value: Any) -> str:
    return _TYPES.get(type(value), "object")


def fitted(arguments: dict[str, Any], tool: ToolSchema) -> dict[str, Any]:
    """A value is changed only if the schema does not allow its type, and it can mean only one thing."""
    result: dict[str, Any] = _fitted(arguments, {"type": "object", **tool.parameters}, tool.parameters)
    with suppress(ValueError):
        storable(result, "It")
        return result
    return arguments


def faults(arguments: dict[str, Any], tool: ToolSchema) -> str:
    """What is wrong with the arguments, for the model to read. It is empty if they fit."""
    validator = _validator(encode(tool.parameters))
    if validator is None or validator.is_valid(arguments):
        return ""
    errors = islice(filterfalse(_is_tolerated, validator.iter_errors(arguments)), 5)
    return " ".join(
        f"{'.'.join(map(str, it.instance_path)) or 'arguments'}: {it.message:.200}." for it in errors
    )


def _is_tolerated(error: Any) -> bool:
    """Python's types take these: a set with repeats, and letters outside ASCII for a pattern's `\\w`."""
    with suppress(re.error):
        if error.schema_path[-1:] == ["pattern"]:
            return bool(re.search(error.kind.pattern, error.instance))
    return bool(error.schema_path[-1:] == ["uniqueItems"])


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Any:
    """None for a schema that it cannot use. The executor has the last word in any case."""
    import jsonschema_rs

    with suppress(ValueError, jsonschema_rs.ReferencingError):
        return jsonschema_rs.validator_for(
            msgspec.json.decode(schema), validate_formats=False, retriever=_never
        )
    return None


def _never(uri: str) -> NoReturn:
    raise LookupError(f"A schema may not refer to {uri}.")


def _fitted(value: Any, schema: Any, root: Schema, depth: int = 0) -> Any:
    options = list(_options(schema, root, set()))
    allowed = {kind for option in options for kind in _types_of(option)}
    if "any" in allowed or depth > MAX_NESTING:
        return value
    if json_type(value) in _NUMBERS and any(option.get("format") == "decimal" for option in options):
        return str(value)
    if not isinstance(value := _converted(value, allowed), dict | list):
        return value
    options = [option for option in options if json_type(value) in _types_of(option)]
    if isinstance(value, dict) and len(options) > 1:
        options = [option for option in options if _may_be(value, option)]
        # A reply to a strict schema has all the properties of the member that it chose.
        options = [it for it in options if it.get("properties", {}).keys() == value.keys()] or options
    if len(options) != 1:
        return value
    own, inner = options[0], partial(_fitted, root=root, depth=depth + 1)
    if isinstance(value, list):
        return list(map(inner, value, chain(own.get("prefixItems", ()), repeat(own.get("items")))))
    properties, rest = own.get("properties", {}), own.get("additionalProperties")
    optional = properties.keys() - set(required_in(own))
    return {
        name: inner(item, properties.get(name, rest))
        for name, item in value.items()
        if not (item is None and name in optional) or _takes_null(properties[name], root)
    }


def _converted(value: Any, allowed: set[str]) -> Any:
    if isinstance(value, str) and "string" not in allowed:
        with suppress(ValueError, RecursionError):
            read = json.loads(value.lower() if value in ("True", "False") else value)
            if json_type(read) in allowed or (json_type(read) in _NUMBERS and allowed & _NUMBERS):
                value = read
    is_whole = type(value) is float and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole and allowed & _NUMBERS == {"integer"} else value


def _takes_null(schema: Any, root: Schema) -> bool:
    return any({"null", "any"} & set(_types_of(option)) for option in _options(schema, root, set()))


def _may_be(value: dict[str, Any], option: Schema) -> bool:
    """The members of a union differ in their keys, or in a tag."""
    properties = option.get("properties", {})
    for name, item in value.items():
        if name not in properties:
            return False
        choices = choices_of(properties[name]) if isinstance(properties[name], dict) else []
        if len(choices) == 1 and item not in (None, choices[0]):
            return False
    return True


def required_in(option: Schema) -> list[str]:
    """Old schemas have `"required": true` on a property itself."""
    return names if isinstance(names := option.get("required"), list) else []


def choices_of(option: Schema) -> list[Any]:
    return option.get("enum") or ([option["const"]] if "const" in option else [])


def _options(schema: Any, root: Schema, seen: set[str]) -> Iterator[Schema]:
    """The alternatives that a schema allows, with references followed."""
    if not isinstance(schema, dict):
        yield {}
    elif isinstance(reference := schema.get("$ref"), str):
        folder, _, name = reference.removeprefix("#/").partition("/")
        if reference not in seen:
            yield from _options(root.get(folder, {}).get(name), root, seen | {reference})
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        for choice in choices:
            yield from _options(choice, root, seen)
    else:
        yield schema


def _types_of(option: Schema) -> list[str]:
    if choices := choices_of(option):
        return list(map(json_type, choices))
    kinds = option.get("type", "any")
    return [kinds] if isinstance(kinds, str) else kinds
