"""How values become stored bytes and come back.

msgspec checks nothing when it encodes, and writes NaN as null, so whatever user code hands over goes
through `storable` first.
"""

import json
import math
from collections import deque
from contextlib import suppress
from datetime import date, time, timedelta
from functools import partial
from os import PathLike, fspath
from typing import Any, Literal, TypeVar, cast

import msgspec

from contracts.errors import InvalidInput

SCHEMA_VERSION = 2  # That of a run as a whole. Messages have not changed, and are still at version 1.
MAX_PAYLOAD_BYTES = 1 << 20
MAX_NESTING = 64

T = TypeVar("T")


def as_json(value: Any) -> Any:
    """An everyday value that msgspec does not know, as one that it does. No library is imported to tell."""
    packages = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    if "pandas" in packages and hasattr(value, "to_dict"):
        return _pandas_as_json(value)
    if not packages.isdisjoint(("numpy", "pandas")) and hasattr(value, "tolist"):
        is_time = getattr(value, "ndim", None) == 0 and value.dtype.kind in "mM"
        return str(value) if is_time else value.tolist()
    if "pydantic" in packages and hasattr(value, "model_dump"):
        return value.model_dump(mode="json", fallback=as_json)
    if "networkx" in packages and hasattr(value, "adjacency"):
        return {"nodes": list(value.nodes(data=True)), "edges": list(value.edges(data=True))}
    if isinstance(value, date | time):
        return value.isoformat()
    for kind, convert in ((PathLike, fspath), (timedelta, timedelta.total_seconds), (deque, list)):
        if isinstance(value, kind):
            return cast(Any, convert)(value)
    raise TypeError(f"it holds a {type(value).__module__}.{type(value).__name__}")


def _pandas_as_json(table: Any) -> Any:
    """A frame is a list of rows, with its index unless that only counts them. A missing value is null."""
    if table.ndim == 2 and not (table.index.name is None and table.index.dtype.kind == "i"):
        table = table.reset_index()
    known = table.astype(object).where(table.notna(), None)
    if table.ndim == 1:
        return {str(label): value for label, value in known.items()}
    return [dict(zip(map(str, table.columns), row, strict=True)) for row in known.itertuples(index=False)]


encode = msgspec.json.Encoder().encode
_encode_users = msgspec.json.Encoder(enc_hook=as_json).encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
_decode_verbatim = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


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


def storable(
    value: object, what: str, *, canonical: bool = False, most_bytes: int = MAX_PAYLOAD_BYTES
) -> bytes:
    """`value` as JSON, or an error that starts with `what`. Canonical JSON has its keys sorted."""
    try:
        if canonical:
            data = _encode_sorted(
                msgspec.to_builtins(value, str_keys=True, order="deterministic", enc_hook=as_json)
            )
        else:
            data = _encode_users(value)
        if len(data) > most_bytes:
            raise ValueError(f"it takes {len(data):,} bytes, and the limit is {most_bytes:,}")
        # Only a value with a null or many brackets can hold a NaN or be too deep.
        if b"null" in data or data.count(b"[") + data.count(b"{") > MAX_NESTING:
            _require_plain(msgspec.to_builtins(value, enc_hook=as_json), MAX_NESTING)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidInput(
            "unstorable",
            f"{what} cannot be stored: {error}. Use finite numbers, text, lists, dicts and Structs.",
        ) from None
    return data


def for_showing(value: Any, _around: tuple[int, ...] = ()) -> Any:
    """Any value at all as JSON's types, for a person to read. Inf and NaN become null."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else None
    if id(value) in _around or len(_around) > MAX_NESTING:
        return "..."
    inner = partial(for_showing, _around=(*_around, id(value)))
    if isinstance(value, dict):
        pairs = ((inner(key), inner(item)) for key, item in value.items())
        return {key if isinstance(key, str) else json.dumps(key): item for key, item in pairs}
    if isinstance(value, list | tuple):
        return list(map(inner, value))
    with suppress(TypeError, ValueError, RecursionError):
        return inner(msgspec.to_builtins(value, enc_hook=_parts_of))
    return repr(value)


def _parts_of(value: Any) -> Any:
    with suppress(TypeError):
        return as_json(value)
    return getattr(value, "__dict__", None) or repr(value)


def is_nested(payload: bytes) -> bool:
    """Whether a JSON object may have another inside it."""
    return payload.count(b"{") > 1


def sorted_json(data: bytes) -> bytes:
    """The same JSON with all its keys sorted. Its numbers are kept as they were written."""
    return _encode_sorted(_decode_verbatim(data))


def in_own_order(value: object, canonical: bytes | None = None) -> Any:
    """`value` as JSON's types, with each dict in the order that the user gave it, and each set sorted."""
    canonical = canonical or storable(value, "The value", canonical=True)
    given = msgspec.to_builtins(value, str_keys=True, enc_hook=as_json)
    return _reordered(msgspec.json.decode(canonical), given)


def _reordered(canonical: Any, given: Any) -> Any:
    if isinstance(canonical, dict) and isinstance(given, dict) and len(canonical) == len(given):
        keys = [key if isinstance(key, str) else encode(key).decode() for key in given]
        if canonical.keys() == set(keys):
            return {
                key: _reordered(canonical[key], item) for key, item in zip(keys, given.values(), strict=True)
            }
    if isinstance(canonical, list) and isinstance(given, list | tuple) and len(canonical) == len(given):
        return list(map(_reordered, canonical, given))
    return canonical


def _require_plain(value: Any, depth_left: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"it holds {value}, which JSON cannot")
    if isinstance(value, dict | list | tuple):
        if not depth_left:
            raise ValueError(f"it is nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _require_plain(item, depth_left - 1)


def plain_number(value: Any) -> Any:
    """A NumPy scalar as Python's own number or text. Any other value is returned as it is."""
    return value.item() if type(value).__module__ == "numpy" and not value.shape else value
