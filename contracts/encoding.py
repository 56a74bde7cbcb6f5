"""How values become stored bytes and come back.

msgspec checks nothing when it encodes, and writes NaN as null, so whatever user code hands over goes
through `storable` first.
"""

import math
from typing import Any, Literal, TypeVar

import msgspec

from contracts.errors import InvalidInput

SCHEMA_VERSION = 1
MAX_PAYLOAD_BYTES = 1 << 20
MAX_NESTING = 64

T = TypeVar("T")


def _from_numpy(value: Any) -> Any:
    """Turn NumPy's numbers and arrays into Python's. They are recognised by name, so NumPy is not imported."""
    kind = type(value)
    if kind.__module__ != "numpy" or not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {kind.__module__}.{kind.__name__}")
    return value.tolist()


encode = msgspec.json.Encoder().encode
_encode_users = msgspec.json.Encoder(enc_hook=_from_numpy).encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value that cannot be changed, and that refuses fields it does not know."""


class Versioned(Strict, frozen=True, kw_only=True):
    """A value that is sent or stored on its own."""

    schema_version: Literal[1] = 1


class _AnyVersion(msgspec.Struct):
    schema_version: int = SCHEMA_VERSION


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode strictly, and tell a newer format from a malformed one."""
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        require_known_version(_version_of(data))
        raise InvalidInput("malformed_message", f"A message cannot be read: {error}.") from None


def require_known_version(schema_version: int) -> None:
    if schema_version > SCHEMA_VERSION:
        raise InvalidInput(
            "schema_too_new",
            f"This data has schema_version {schema_version}, and this Hortus reads up to {SCHEMA_VERSION}. "
            "Upgrade Hortus here and on every worker, then resume.",
        )


def _version_of(data: bytes) -> int:
    try:
        return msgspec.json.decode(data, type=_AnyVersion).schema_version
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return SCHEMA_VERSION


def storable(value: object, what: str, *, canonical: bool = False) -> bytes:
    """`value` as JSON, or an error that starts with `what`. Canonical JSON has its keys sorted."""
    try:
        if canonical:
            data = _encode_sorted(
                msgspec.to_builtins(value, str_keys=True, order="deterministic", enc_hook=_from_numpy)
            )
        else:
            data = _encode_users(value)
        if len(data) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"it takes {len(data):,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}")
        # Only a value with a null or many brackets can hold a NaN or be too deep.
        if b"null" in data or data.count(b"[") + data.count(b"{") > MAX_NESTING:
            _require_plain(msgspec.to_builtins(value, enc_hook=_from_numpy), MAX_NESTING)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidInput(
            "unstorable",
            f"{what} cannot be stored: {error}. Use finite numbers, text, lists, dicts and Structs.",
        ) from None
    return data


def _require_plain(value: Any, depth_left: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"it holds {value}, which JSON cannot")
    if isinstance(value, dict | list | tuple):
        if not depth_left:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _require_plain(item, depth_left - 1)
