"""Adapts a reply's JSON Schema to what a provider accepts. The executor checks any rule that is dropped here."""

from typing import Any

from hortus.policies.language.options import ResponseFormat
from workers.model.prompts import Schema, rewritten

# Ollama's grammar expands every repetition, and fails at a few thousand.
_MAX_REPETITIONS = 1000
_REPETITIONS = ("minLength", "maxLength", "minItems", "maxItems")


def response_format(form: ResponseFormat, schema: Schema, *, for_ollama: bool) -> dict[str, Any] | None:
    if form != "json_schema":
        return {"type": form} if form == "json_object" else None
    adapted = rewritten(schema, _for_ollama) if for_ollama else _as_one_object(schema)
    return {"type": form, "json_schema": {"name": "Decision", "schema": adapted}}


def _for_ollama(part: Schema) -> Schema:
    """Drops patterns, whose syntax differs in Ollama, and large bounds, since lowering one would cut text short."""
    if "prefixItems" in part:  # Ollama would read `items` first, and fail on a tuple's `false`.
        part.pop("items", None)
    return {
        keyword: value
        for keyword, value in part.items()
        if keyword != "pattern" and not (keyword in _REPETITIONS and value > _MAX_REPETITIONS)
    }


def _as_one_object(schema: Schema) -> Schema:
    """OpenAI and Anthropic refuse `anyOf` at the top, so the choice moves into `action` and `arguments`."""
    if "anyOf" not in schema:
        return schema
    options = [option["properties"] for option in schema["anyOf"]]
    properties = options[0] | {
        "action": {"type": "string", "enum": [option["action"]["enum"][0] for option in options]},
        "arguments": {"anyOf": [option["arguments"] for option in options]},
    }
    rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    return {**schema["anyOf"][0], "properties": properties, **rest}
