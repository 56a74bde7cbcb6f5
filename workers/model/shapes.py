"""The type that a user wants a value in: its JSON Schema for a model, and reading JSON as that type."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec

from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.messages import ToolSchema
from contracts.signatures import needs_pydantic
from workers.model import arguments
from workers.model.prompts import Schema, closed


class JsonSchema(NamedTuple):
    text: str


class Shape:
    """A reply is always an object, so any other type is asked for as that object's `value`.

    `kind` is a type, or a `JsonSchema` for a policy of ours that has no type to go by.
    """

    def __init__(self, kind: Any) -> None:
        try:
            self.decode, schema = _decoder_and_schema(kind)
        except (TypeError, NameError, ValueError, RuntimeError) as error:
            raise InvalidInput(
                "invalid_schema",
                f"{kind!r:.80} cannot be a schema: {str(error).splitlines()[0].rstrip('.')}. Use a Struct, a "
                "dataclass or a pydantic model, or a list of them.",
            ) from None
        definitions = schema.pop("$defs", {})
        if reference := schema.get("$ref"):
            schema = definitions[name := reference.rpartition("/")[2]]
            if encode(reference) not in encode(definitions):  # Only a recursive class refers to itself.
                del definitions[name]
        self.is_wrapped = "properties" not in schema
        if self.is_wrapped:
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
        self._tool = ToolSchema("reply", "", schema | ({"$defs": definitions} if definitions else {}))
        self.schema: Schema = closed(self._tool.parameters)
        self.json = encode(self.schema)

    def read(self, found: dict[str, Any]) -> Any:
        """Raises `InvalidInput`, in words for the model, if the object does not fit."""
        found = arguments.fitted(found, self._tool)
        try:
            return self.decode(encode(found.get("value", found) if self.is_wrapped else found))
        except (ValueError, msgspec.MsgspecError) as error:
            faults = arguments.faults(found, self._tool) or _described(error)
            raise InvalidInput("invalid_answer", f"Your reply does not fit the schema. {faults}") from None


@lru_cache(maxsize=256)
def shape_of(kind: Any) -> Shape:
    return Shape(kind)


def _decoder_and_schema(kind: Any) -> tuple[Callable[[bytes], Any], Schema]:
    if isinstance(kind, JsonSchema):
        return partial(
            _checked, ToolSchema("reply", "", msgspec.json.decode(kind.text))
        ), msgspec.json.decode(kind.text)
    if isinstance(kind, dict | str):
        raise TypeError("it is no type")
    if needs_pydantic("It", kind, None):
        import pydantic

        adapter = pydantic.TypeAdapter(kind)
        return adapter.validate_json, adapter.json_schema()
    return msgspec.json.Decoder(kind).decode, msgspec.json.schema(kind)


def _checked(tool: ToolSchema, data: bytes) -> Any:
    if faults := arguments.faults(found := msgspec.json.decode(data), tool):
        raise ValueError(faults)
    return found


def _described(error: Exception) -> str:
    if listed := getattr(error, "errors", None):  # The text of pydantic's error has a link that changes.
        return " ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}." for it in listed()[:5]).removeprefix(
            ": "
        )
    return f"{str(error)[:500]}."
