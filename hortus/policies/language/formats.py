"""The schema of a reply, in the form that a provider takes. The executor checks whatever that leaves out."""

from typing import Any

from hortus.policies.language.options import ResponseFormat
from workers.model.prompts import Schema, rewritten

# Ollama's grammar spells out each repetition, and fails on some thousands of them.
_MOST_REPETITIONS = 1000
_REPETITIONS = ("minLength", "maxLength", "minItems", "maxItems")


def response_format(form: ResponseFormat, schema: Schema, *, for_ollama: bool) -> dict[str, Any] | None:
    if form != "json_schema":
        return {"type": form} if form == "json_object" else None
    taken = rewritten(schema, _for_a_grammar) if for_ollama else _as_one_object(schema)
    return {"type": form, "json_schema": {"name": "Decision", "schema": taken}}


def _for_a_grammar(part: Schema) -> Schema:
    """A long bound is dropped, not lowered, which would cut a text short. Patterns have another syntax."""
    if "prefixItems" in part:  # It would read `items` first, and fail on a tuple's `false`.
        part.pop("items", None)
    return {
        keyword: value
        for keyword, value in part.items()
        if keyword != "pattern" and not (keyword in _REPETITIONS and value > _MOST_REPETITIONS)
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
