"""Random values that fit a JSON Schema.

Patterns and formats are ignored, so a value that breaks one is rejected like any other invalid argument.
Only `Random.random` is called, so that a seed gives the same values on every Python.
"""

import math
from collections.abc import Sequence
from random import Random
from string import ascii_lowercase
from typing import Any, TypeVar

T = TypeVar("T")
Schema = dict[str, Any]

_OPEN_SPAN = 10  # How far a number ranges on a side that has no bound.
_OPTIONAL_DEPTH = 4  # Beyond this depth, optional parts are left out so that a recursive type ends.
_MAX_DEPTH = 24  # A type that always recurses is cut off at this depth.


class Sampler:
    def __init__(self, rng: Random) -> None:
        self._random = rng.random
        self._root: Schema = {}

    def pick(self, options: Sequence[T]) -> T:
        return options[self._between(0, len(options) - 1)]

    def arguments(self, parameters: Schema) -> dict[str, Any]:
        """Returns an object that fits an action's schema."""
        self._root = parameters
        value = self._value(parameters, 0)
        return value if isinstance(value, dict) else {}

    def _value(self, schema: Schema | bool, depth: int) -> Any:
        if isinstance(schema, bool) or depth > _MAX_DEPTH:
            return None
        if "enum" in schema:
            return self.pick(schema["enum"] or [None])
        if "const" in schema:
            return schema["const"]
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            target = self._root if name == "#" else self._root.get("$defs", {}).get(name, {})
            return self._value(target, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            if depth > _OPTIONAL_DEPTH and {"type": "null"} in options:
                return None
            return self._value(self.pick(options), depth + 1)

        kind = schema.get("type", "object" if "properties" in schema else "null")
        match self.pick(kind) if isinstance(kind, list) else kind:
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, depth)
            case "integer":
                return self._integer(schema)
            case "number":
                return self._number(schema)
            case "boolean":
                return self._random() < 0.5
            case "string":
                return self._string(schema)
            case _:
                return None

    def _object(self, schema: Schema, depth: int) -> dict[str, Any]:
        required = schema.get("required", ())
        return {
            name: self._value(field, depth + 1)
            for name, field in schema.get("properties", {}).items()
            if name in required or (depth <= _OPTIONAL_DEPTH and self._random() < 0.5)
        }

    def _array(self, schema: Schema, depth: int) -> list[Any]:
        if "prefixItems" in schema:
            return [self._value(item, depth + 1) for item in schema["prefixItems"]]
        least = schema.get("minItems", 0)
        most = min(schema.get("maxItems", math.inf), least + 3) if depth <= _OPTIONAL_DEPTH else least
        return [self._value(schema.get("items", {}), depth + 1) for _ in range(self._between(least, most))]

    def _string(self, schema: Schema) -> str:
        most = schema.get("maxLength", math.inf)
        least = min(max(schema.get("minLength", 0), 1), most)
        return "".join(self.pick(ascii_lowercase) for _ in range(self._between(least, min(most, least + 7))))

    def _integer(self, schema: Schema) -> int:
        low, high = _bounds(schema)
        step = max(int(schema.get("multipleOf", 1)), 1)
        first, last = int(-(-low // step)), int(high // step)
        first += first * step == schema.get("exclusiveMinimum")
        last -= last * step == schema.get("exclusiveMaximum")
        return self._between(first, last) * step

    def _number(self, schema: Schema) -> float:
        low, high = _bounds(schema)
        share = self._random()
        return min(max(low * (1 - share) + high * share, low), high)

    def _between(self, least: int, most: int) -> int:
        return min(least + int(self._random() * (most - least + 1)), most)


def _bounds(schema: Schema) -> tuple[float, float]:
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    span = _OPEN_SPAN * schema.get("multipleOf", 1)
    if low is None:
        low = 0 if high is None or high > 0 else high - span
    return low, low + span if high is None else high
