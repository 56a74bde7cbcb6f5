"""From a typed class to what a model is told of it, and from what the model gave to that class."""

from inspect import cleandoc
from typing import Any, TypeVar

import msgspec

from contracts.encoding import encode
from contracts.errors import Rejected
from contracts.messages import ToolSchema

T = TypeVar("T")


def schema_of(name: str, description: str | None, arguments: type) -> ToolSchema:
    (reference,), definitions = msgspec.json.schema_components([arguments])
    own_name = reference["$ref"].rpartition("/")[2]
    parameters = {
        key: part for key, part in definitions[own_name].items() if key not in ("title", "description")
    }
    if encode(reference["$ref"]) not in encode(definitions):  # Only a recursive class refers to itself.
        del definitions[own_name]
    if definitions:
        parameters["$defs"] = definitions
    return ToolSchema(name, cleandoc(description or ""), parameters)


def checked_arguments(arguments: dict[str, Any], decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(encode(arguments))
    except msgspec.ValidationError as error:
        raise Rejected("invalid_arguments", f"{str(error)[:500]}.") from None
