"""Copying a world's state, which may be any Python object, and saving it if that can be done exactly."""

import copy
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from operator import itemgetter
from types import ModuleType
from typing import Any, get_args, get_type_hints

import msgspec
from msgspec import inspect as shapes

from contracts.value_types import Unsupported, ValueType, type_name
from contracts.values import Canonical, Decoder, Encoder, is_only_itself, short_hash
from workers.usercode.origins import is_users

_LOOSE_SHAPES = (shapes.AnyType, shapes.SetType, shapes.FrozenSetType, shapes.CustomType)
_FACTORIES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)
_DATA = ("again", "class", "dict", "frozenset", "int", "list", "set", "str", "struct", "tuple")


class StateCodec:
    """`is_plain` says that the declared type is made only of numbers, text, lists, tuples, dicts and records."""

    def __init__(self, state_type: Any, world: type) -> None:
        self._typed: msgspec.msgpack.Decoder[Any] | None = None
        with suppress(TypeError, NameError):
            if not _has_loose_part(shapes.type_info(state_type), set()):
                self._typed = msgspec.msgpack.Decoder(state_type)
        self.is_plain = self._typed is not None
        # A snapshot names classes without their modules, since a script has another name in each process.
        known = [*_FACTORIES, *_visible_from(world), *_declared_in(state_type, set())]
        self._classes = {cls.__qualname__: cls for cls in known}

    def isolated(self, state: Any) -> Any:
        """A first state that shares nothing with the world's config or with a module.

        A plain state also gets its declared types, such as 1.0 in a float field, and shares nothing with itself.
        """
        with suppress(TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError):
            if self._typed:
                typed = self._typed.decode(msgspec.msgpack.encode(state))
                if repr(typed) == repr(state) or _Values().encode(typed) == _Values().encode(state):
                    return typed
        try:
            return copy.deepcopy(state, _constants(state))
        except Exception:  # It holds something like a connection, which the world must have just made.
            return state

    def dump(self, state: Any) -> bytes:
        """Raises `Unsupported` for a state that would not come back exactly."""
        return _StateEncoder(self._classes).encode(state)

    def load(self, data: bytes, *, only_data: bool = False) -> Any:
        """`only_data` refuses every value that is made by calling a library, as a stranger's bytes must not."""
        decoder = _DataDecoder if only_data else Decoder
        return decoder(lambda _, node: self._classes[node[1]]).decode(data)

    def fingerprint(self, state: Any) -> str:
        """Equal states match in every process, whatever the order of their dicts and whatever they share."""
        with suppress(TypeError, ValueError, OverflowError, RecursionError):
            if self.is_plain:  # This is many times as fast.
                return short_hash(msgspec.msgpack.encode(state, order="deterministic"))
        return _Equal().fingerprint(state) or Canonical().fingerprint(state)  # The first fails on a cycle.


def shared_parts(state: Any) -> list[Any]:
    """The mutable objects that are in more than one place."""
    (encoder := Canonical()).fingerprint(state)
    return encoder.repeats


class _StateEncoder(Encoder):
    def __init__(self, classes: dict[str, type]) -> None:
        super().__init__()
        self._classes = classes

    def other(self, value: Any) -> Any:
        if isinstance(value, type):
            if self._classes.get(value.__qualname__) is not value:
                raise Unsupported(f"a {value.__qualname__}, which the state's declared type does not mention")
            return ["class", value.__qualname__]
        if is_only_itself(value):  # Its copy would not equal a constant that the rules compare with.
            raise Unsupported(f"a {type_name(type(value))}, which is equal only to itself")
        return self.instance(value)


class _DataDecoder(Decoder):
    def value(self, node: Any) -> Any:
        if type(node) is list and node[0] not in _DATA:
            raise Unsupported(f"a {node[0]}")
        return super().value(node)


class _Values(Canonical):
    """Tells types and values apart, but not 1 from 1.0, nor one object from two equal ones."""

    def tree(self, value: Any) -> Any:
        return float(value) if type(value) is int and abs(value) < 2**53 else super().tree(value)

    def number(self, value: Any) -> None:
        pass


class _Equal(Canonical):
    def by_row(self, value: Any, name: str, row: ValueType) -> Any:
        if name in ("dict", "collections.defaultdict", "collections.Counter"):
            pairs = ((self.encode(key), self.tree(item)) for key, item in value.items())
            return ["dict", *sorted(pairs, key=itemgetter(0))]
        return super().by_row(value, name, row)

    def number(self, value: Any) -> None:
        pass


def _constants(state: Any) -> dict[int, Any]:
    """Objects that are equal only to themselves, and have a name in a module or a class, must not be copied."""
    found: dict[int, Any] = {}

    class Finder(Canonical):
        def other(self, value: Any) -> Any:
            kind = type(value)
            homes = (vars(kind), vars(sys.modules.get(kind.__module__, sys)))
            if is_only_itself(value) and any(each is value for home in homes for each in home.values()):
                found[id(value)] = value
            return super().other(value)

    Finder().fingerprint(state)
    return found


def _has_loose_part(shape: Any, seen: set[int]) -> bool:
    if id(shape) in seen:
        return False
    seen.add(id(shape))
    inner = [getattr(shape, part, None) for part in ("type", "item_type", "key_type", "value_type")]
    inner += [*getattr(shape, "types", ()), *getattr(shape, "item_types", ())]
    inner += [field.type for field in getattr(shape, "fields", ())]
    return isinstance(shape, _LOOSE_SHAPES) or any(_has_loose_part(part, seen) for part in inner if part)


def _declared_in(annotation: Any, seen: set[type]) -> Iterator[type]:
    parts: Iterable[Any] = get_args(annotation)
    if isinstance(annotation, type) and annotation not in seen:
        seen.add(annotation)
        yield annotation
        with suppress(Exception):  # An annotation need not be valid for its class to work.
            parts = () if issubclass(annotation, Enum) else get_type_hints(annotation).values()
    for part in parts:
        yield from _declared_in(part, seen)


def _visible_from(world: type) -> Iterator[type]:
    """The classes in the world's modules, and in the user's modules that those import."""
    homes = [
        vars(sys.modules[cls.__module__]) for cls in reversed(world.__mro__) if cls.__module__ in sys.modules
    ]
    values = [value for home in homes if is_users(home.get("__file__") or "") for value in home.values()]
    modules = [
        vars(each)
        for each in values
        if isinstance(each, ModuleType) and is_users(vars(each).get("__file__") or "<frozen")
    ]
    everything = (*(value for module in modules for value in module.values()), *values)
    return (value for value in everything if isinstance(value, type))
