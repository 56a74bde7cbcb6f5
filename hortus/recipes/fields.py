"""Reads the fields of pydantic models, Structs and dataclasses in one way. All three are called records here."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, get_type_hints

from msgspec import Struct, structs
from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def is_record_type(cls: Any) -> bool:
    return isinstance(cls, type) and (issubclass(cls, BaseModel | Struct) or dataclasses.is_dataclass(cls))


def field_types(cls: Any) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    if issubclass(cls, Struct):
        return {field.name: field.type for field in structs.fields(cls)}
    types = get_type_hints(cls, include_extras=True)
    return {field.name: types[field.name] for field in dataclasses.fields(cls) if field.init}


def field_values(record: Any) -> dict[str, Any]:
    if isinstance(record, Struct):
        return structs.asdict(record)
    return {name: getattr(record, name) for name in field_types(type(record))}


def plain(value: Any) -> Any:
    """Converts `value` to JSON types for display. A value that JSON cannot hold becomes its name or repr."""
    if is_record_type(type(value)):
        value = field_values(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if callable(value):
        return getattr(value, "__qualname__", repr(value))
    return to_jsonable_python(value, fallback=repr, bytes_mode="hex", inf_nan_mode="strings")


def leaves(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each leaf value of the result of `plain`, with the dotted key that would set it."""
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if isinstance(data, dict) and data:
        for name, item in data.items():
            yield from leaves(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, data
