"""An agent's state, between the dict that its policy changes and the JSON that the log has.

A value of JSON's own types is stored as it is. Any other is stored as a snapshot would store it, so that it comes
back with the same types. A list is stored item by item, so that one which grows adds only its new items.
"""

import base64
import math
import sys
from functools import reduce
from importlib import import_module
from typing import Any

import msgspec

from contracts.encoding import MAX_NESTING, MAX_PAYLOAD_BYTES, encode
from contracts.errors import InvalidInput
from contracts.steps import StateChange
from contracts.value_types import Unsupported, ValueType, type_name
from contracts.values import Canonical, Decoder, Encoder
from workers.redaction import holds_secret

MOST_STATE_BYTES = 16 << 20
_ENCODED = "$hortus"


class KeptState:
    """`home` has the globals of the policy's module. Its classes go by name, since a script has several names."""

    def __init__(self, stored: bytes, home: dict[str, Any]) -> None:
        self._stored, self._home = stored, home
        self.values = {key: self._load(value) for key, value in msgspec.json.decode(stored).items()}

    def change(self) -> StateChange | None:
        """Raises `InvalidInput`, with the key, for what cannot be kept."""
        now = {key: self._dump(key, value) for key, value in self.values.items()}
        if (data := encode(now)) == self._stored:
            return None
        if len(data) > MOST_STATE_BYTES:
            raise _refused(
                now, f"makes the state take {len(data):,} bytes, and the limit is {MOST_STATE_BYTES:,}"
            )
        before = msgspec.json.decode(self._stored)
        staying = [key for key in before if key in now]
        if staying != list(now)[: len(staying)]:  # The order of the keys is kept too.
            staying = []
        changed = {
            key: value for key, value in now.items() if key not in staying or not _same(value, before[key])
        }
        extended = {
            key: changed.pop(key)[len(old) :]
            for key in staying
            if isinstance(old := before[key], list) and _begins_with(changed.get(key), old)
        }
        for key, value in (changed | extended).items():
            if _has_secret([key, value]):
                raise _refused({key: value}, "holds a key or a password. Read those from the environment")
        change = StateChange(extended, tuple(key for key in before if key not in staying), changed)
        if (size := len(encode(change))) > MAX_PAYLOAD_BYTES:
            why = f"makes one turn's changes take {size:,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}"
            raise _refused(changed | extended, why)
        return change

    def _dump(self, key: object, value: Any) -> Any:
        if type(key) is not str or not _is_plain(key, 1):
            raise _refused({key: None}, "has a key that is no text")
        try:
            return list(map(self._item, value)) if type(value) is list else self._item(value)
        except Unsupported as error:
            raise _refused({key: None}, f"holds {error}. Keep only data there") from None

    def _item(self, value: Any) -> Any:
        if _is_plain(value, MAX_NESTING - 4):
            return value
        if _has_secret(msgspec.msgpack.decode(data := _Encoder(self._home).encode(value))):
            raise Unsupported("a key or a password")
        return {_ENCODED: base64.b64encode(data).decode()}

    def _load(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return list(map(self._load, stored))
        if isinstance(stored, dict) and _ENCODED in stored:
            decoder = Decoder(lambda _, node: _class_named(self._home, *node[1:]))
            return decoder.decode(base64.b64decode(stored[_ENCODED]))
        return stored


class _Encoder(Encoder):
    def __init__(self, home: dict[str, Any]) -> None:
        super().__init__()
        self._home = home

    def by_row(self, value: Any, name: str, row: ValueType) -> Any:
        """A set is sorted, so that the log does not depend on its order."""
        if name in ("set", "frozenset"):
            value = sorted(value, key=lambda item: Canonical().encode(item))
        return super().by_row(value, name, row)

    def other(self, value: Any) -> Any:
        if not isinstance(value, type):
            if callable(value) or type(value) is object:
                raise Unsupported(f"a {type_name(type(value))}")
            return self.instance(value)
        for module in ("", value.__module__):
            if _class_named(self._home, module, value.__qualname__, must_exist=False) is value:
                return ["class", module, value.__qualname__]
        raise Unsupported(f"a {value.__qualname__}, whose class is not defined at the top level of a module")


def _class_named(home: dict[str, Any], module: str, name: str, *, must_exist: bool = True) -> Any:
    first, *rest = name.split(".")
    names = vars(sys.modules.get(module) or import_module(module)) if module else home
    found = reduce(lambda owner, part: getattr(owner, part, None), rest, names.get(first))
    if found is None and must_exist:
        raise InvalidInput(
            "invalid_state", f"turn.state holds a {name}, which the policy's code no longer defines."
        )
    return found


def _is_plain(value: Any, depth_left: int) -> bool:
    """Whether it comes back from JSON exactly as it is."""
    kind = type(value)
    if kind is str:
        return value.isascii() or not any("\ud800" <= each <= "\udfff" for each in value)
    if kind is dict and depth_left and _ENCODED not in value:
        return all(type(key) is str and _is_plain([key, item], depth_left) for key, item in value.items())
    if kind is list and depth_left:
        return all(_is_plain(item, depth_left - 1) for item in value)
    return (
        value is None
        or kind is bool
        or (kind is int and abs(value) < 2**63)
        or (kind is float and math.isfinite(value))
    )


def _has_secret(value: Any) -> bool:
    """It reads the texts apart. In their encoding, a pattern may match across two, or miss the start of one."""
    parts, texts = [value], []
    for part in parts:
        if isinstance(part, str | bytes):
            texts.append(part.encode() if isinstance(part, str) else part)
        elif isinstance(part, list | tuple | dict):
            parts += part.items() if isinstance(part, dict) else part
    return holds_secret(b"\n".join(texts))


def _same(one: Any, other: Any) -> bool:
    return encode(one) == encode(other)  # Unlike ==, this tells 1 from 1.0 and from True.


def _begins_with(value: Any, beginning: list[Any]) -> bool:
    return isinstance(value, list) and _same(value[: len(beginning)], beginning)


def _refused(values: dict[Any, Any], why: str) -> InvalidInput:
    """It names the largest of the values."""
    key = max(values, key=lambda key: len(encode(values[key])))
    return InvalidInput("invalid_state", f"turn.state[{key!r:.80}] cannot be stored: it {why}.")
