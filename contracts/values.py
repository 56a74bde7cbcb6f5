"""Python values as bytes that come back with the same types, order and sharing, and fingerprints of any value.

Snapshots of a world's state and the variables that a run carries are both stored this way. A value becomes a
tree. None, booleans, numbers, text and bytes stand for themselves, and anything else is a list that begins
with the name of its type. A mutable object that is met again becomes `["again", its number]`.

Unlike pickle, this calls only what `value_types.py` lists and what the caller's own `Decoder` allows.
"""

import copyreg
from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache
from hashlib import blake2b
from types import FunctionType, ModuleType
from typing import Any

import msgspec

from contracts.value_types import VALUE_TYPES, Unsupported, ValueType, is_cached_property, type_name

_AS_THEY_ARE = frozenset({type(None), bool, float, bytes})
_BLANK: list[Any] = []  # A Struct that is made of plain values is never checked for cycles again.
_NEW: Any = vars(copyreg)["__newobj__"]


class Encoder:
    """Subclasses say what stands for a class, a function, or an object that no rule covers."""

    def __init__(self) -> None:
        self.repeats: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._kept: list[Any] = []  # So that no id is used again.
        self._buffers: set[int] = set()
        self._unfinished: list[type] = []  # The classes of the mutable, hashable objects that it is inside.

    def encode(self, value: Any) -> bytes:
        try:
            return msgspec.msgpack.encode(self.tree(value))
        except RecursionError:
            raise Unsupported("values that are nested too deeply") from None

    def tree(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind in _AS_THEY_ARE or (kind is int and -(2**63) <= value < 2**63):
            return value
        if kind is str and (value.isascii() or not any("\ud800" <= each <= "\udfff" for each in value)):
            return value
        if (number := self._numbers.get(id(value))) is not None:
            self.repeats.append(value)
            return ["again", number]
        name, row = _row_of(kind)
        if row:
            return self.by_row(value, name, row)
        if isinstance(value, Enum):
            return ["enum", self.tree(kind), value.name if value.name in kind.__members__ else [value.value]]
        if isinstance(value, msgspec.Struct):
            return self._struct(value)
        return self.other(value)

    def by_row(self, value: Any, name: str, row: ValueType) -> Any:
        if name == "numpy.ndarray":
            self.note_buffer(value)
        elif self._unfinished and isinstance(value, dict | set | frozenset):
            self.note_keys(value)
        node = [name, list(map(self.tree, row.parts(value)))]
        if row.is_mutable:
            self.number(value)
        if row.contents:
            node += map(self.tree, row.contents(value))
        return node

    def other(self, value: Any) -> Any:
        raise Unsupported(f"a {type_name(type(value))}")

    def instance(self, value: Any) -> Any:
        """An object whose whole state is in Python: a dataclass, a pydantic model, a named tuple and the like."""
        try:
            make, (cls, *arguments), state, items, pairs = value.__reduce_ex__(4)
        except Exception:
            make = None
        if make is not _NEW or cls is not type(value):
            raise Unsupported(f"a {type_name(type(value))}")
        node = ["instance", self.tree(cls), list(map(self.tree, arguments))]
        parameters = getattr(cls, "__dataclass_params__", None)
        is_mutable = not (isinstance(value, tuple) or (parameters and parameters.frozen))
        if is_mutable:
            self.number(value)
        # A subclass may change items as they go in or come out, so they are copied as they lie.
        items = list.copy(value) if items and isinstance(value, list) else items
        pairs = dict.items(value) if pairs and isinstance(value, dict) else pairs
        contents = self.state_of(value, state), list(items or ()), list(pairs or ())
        return [*node, is_mutable, *self._inside(value, contents, is_mutable=is_mutable)]

    def state_of(self, value: Any, state: Any) -> Any:
        return dict(state) if type(state) is dict else state

    def number(self, value: Any) -> None:
        self._numbers[id(value)] = len(self._kept)
        self._kept.append(value)

    def note_buffer(self, array: Any) -> None:
        while getattr(array, "base", None) is not None:
            array = array.base
        if id(array) in self._buffers:
            raise Unsupported("two arrays that share their memory")
        self._buffers.add(id(array))

    def note_keys(self, keys: Iterable[Any]) -> None:
        """A decoder would hash such a key before it has its attributes."""
        for key in keys:
            if isinstance(key, tuple | frozenset):
                self.note_keys(key)
            elif type(key) in self._unfinished:
                raise Unsupported(
                    f"a {type_name(type(key))} that has others of its class as keys or in a set"
                )

    def _struct(self, value: msgspec.Struct) -> Any:
        node = ["struct", self.tree(type(value))]
        if not value.__struct_config__.frozen:
            self.number(value)
        extra = self.state_of(value, vars(value)) if value.__struct_config__.dict else None
        fields = extra, *msgspec.structs.astuple(value)
        return [*node, *self._inside(value, fields, is_mutable=not value.__struct_config__.frozen)]

    def _inside(self, value: Any, parts: Iterable[Any], *, is_mutable: bool) -> list[Any]:
        kind: Any = type(value)
        if not is_mutable or kind.__hash__ in (None, object.__hash__):
            return list(map(self.tree, parts))
        self._unfinished.append(kind)
        try:
            return list(map(self.tree, parts))
        finally:
            self._unfinished.pop()


class Decoder:
    """`other` turns what a subclass of `Encoder` wrote back into a value."""

    def __init__(self, other: Callable[["Decoder", list[Any]], Any]) -> None:
        self._numbered: list[Any] = []
        self._other = other

    def decode(self, data: bytes) -> Any:
        return self.value(msgspec.msgpack.decode(data))

    def value(self, node: Any) -> Any:
        if type(node) is not list:
            return node
        if row := VALUE_TYPES.get(node[0]):
            made = row.make(*map(self.value, node[1]))
            if row.is_mutable:
                self.number(made)
            if row.fill:
                row.fill(made, list(map(self.value, node[2:])))
            return made
        match node:
            case ["again", number]:
                return self._numbered[number]
            case ["enum", cls, member]:
                return self.value(cls)[member] if isinstance(member, str) else self.value(cls)(*member)
            case ["struct", cls, extra, *fields]:
                return self._struct(self.value(cls), extra, fields)
            case ["instance", cls, arguments, is_mutable, *contents]:
                return self._instance(self.value(cls), arguments, is_mutable, contents)
        return self._other(self, node)

    def number(self, made: Any) -> None:
        self._numbered.append(made)

    def _struct(self, cls: Any, extra: Any, fields: list[Any]) -> Any:
        made = _blank(cls)
        if not cls.__struct_config__.frozen:
            self.number(made)
        if attributes := self.value(extra):
            vars(made).update(attributes)
        for name, node in zip(cls.__struct_fields__, fields, strict=True):
            msgspec.structs.force_setattr(made, name, self.value(node))
        return made

    def _instance(self, cls: Any, arguments: list[Any], is_mutable: bool, contents: list[Any]) -> Any:
        made = cls.__new__(cls, *map(self.value, arguments))
        if is_mutable:
            self.number(made)
        state, items, pairs = map(self.value, contents)
        if state is made:  # A dict whose items are also its attributes.
            object.__setattr__(made, "__dict__", made)
        elif state is not None and hasattr(cls, "__setstate__"):
            made.__setstate__(state)
        elif state is not None:
            attributes, slots = state if isinstance(state, tuple) else (state, None)
            if attributes:  # A setter of the same name has run once already, and must not again.
                vars(made).update(attributes)
            for name, value in (slots or {}).items():
                object.__setattr__(made, name, value)
        base: Any = list if isinstance(made, list) else dict if isinstance(made, dict) else cls
        for item in items:
            base.append(made, item)
        for key, value in pairs:
            base.__setitem__(made, key, value)
        return made


class Canonical(Encoder):
    """Encodes any value for comparing only. Equal values give equal bytes in every process."""

    def by_row(self, value: Any, name: str, row: ValueType) -> Any:
        if name not in ("set", "frozenset"):
            try:
                return super().by_row(value, name, row)
            except Unsupported:
                return [name]
        if any(
            is_only_itself(it) and not (it is None or callable(it) or isinstance(it, Enum)) for it in value
        ):
            return [name, len(value)]  # Such objects are ordered by their addresses.
        return [name, *sorted(map(self.encode, value))]

    def other(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            return ["definition", value.__name__]
        try:
            return self.instance(value)
        except Unsupported:
            return [type(value).__name__]

    def state_of(self, value: Any, state: Any) -> Any:
        """Which properties are cached depends on who has looked at the object, so they are left out."""
        if type(state) is not dict:
            return state
        return {
            name: self.state_of(value, item) if name == "__dict__" else item
            for name, item in state.items()
            if not (isinstance(name, str) and is_cached_property(value, name))
        }

    def note_buffer(self, array: Any) -> None:
        pass

    def note_keys(self, keys: Iterable[Any]) -> None:
        pass

    def fingerprint(self, value: Any) -> str:
        """It is empty for a value that is nested too deeply to walk."""
        try:
            return short_hash(self.encode(value))
        except Unsupported:
            return ""


def short_hash(data: bytes) -> str:
    return blake2b(data, digest_size=12).hexdigest()


def is_only_itself(value: Any) -> bool:
    """Whether it is equal to nothing but itself, so that a copy cannot stand for it."""
    kind: Any = type(value)
    return kind.__eq__ is object.__eq__


def _blank(cls: Any) -> Any:
    """A Struct whose fields are still to be set. Its `__post_init__` has run once already, and must not again."""
    made = _without_post_init(cls)(**dict.fromkeys(cls.__struct_fields__, _BLANK))
    if type(made) is not cls:
        vars(object)["__class__"].__set__(made, cls)
    return made


@lru_cache(maxsize=1024)
def _without_post_init(cls: Any) -> Any:
    body = {"__post_init__": lambda self: None}
    return type(cls)(cls.__name__, (cls,), body) if hasattr(cls, "__post_init__") else cls


@lru_cache(maxsize=1024)
def _row_of(kind: type) -> tuple[str, ValueType | None]:
    return (name := type_name(kind)), VALUE_TYPES.get(name)
