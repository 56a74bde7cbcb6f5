"""The forms in which a provider can be asked for JSON. A rule that is dropped here is still checked afterwards."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from contracts.encoding import encode
from workers.model.arguments import choices_of, json_type, required_in
from workers.model.prompts import Schema, rewritten
from workers.model.providers.options import ModelOptions

# Grammars such as Ollama's expand every repetition, and fail at a few thousand.
_MAX_REPETITIONS = 1000
_REPETITIONS = ("minLength", "maxLength", "minItems", "maxItems")
# The part of JSON Schema that OpenAI can enforce.
_STRICT_KEYWORDS = {
    *("type", "description", "enum", "const", "anyOf", "$ref", "$defs", "items", *_REPETITIONS),
    *("properties", "required", "additionalProperties", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}


class Form(NamedTuple):
    """`request` is the value of `response_format`, or of Ollama's `format`. A strict form has a lax one after it."""

    request: msgspec.Raw | None
    is_strict: bool = False


@lru_cache(maxsize=256)
def strictest_first(model: ModelOptions, schema_json: bytes) -> list[Form]:
    if schema_json == b"null":
        return [Form(None)]
    schema = rewritten(msgspec.json.decode(schema_json), _portable)
    forms = {
        "json_schema": [_form(schema)] if model.is_ollama else _with_schema(model, schema),
        "json_object": [_form("json" if model.is_ollama else {"type": "json_object"})],
        "text": [Form(None)],
    }
    if model.response_format:
        return forms[model.response_format] or forms["text"]
    return [form for some in forms.values() for form in some]


def _form(request: Any, *, is_strict: bool = False) -> Form:
    return Form(msgspec.Raw(encode(request)), is_strict)


def _with_schema(model: ModelOptions, schema: Schema) -> list[Form]:
    name = "Decision" if "anyOf" in schema else "Reply"

    def asking(**fields: Any) -> dict[str, Any]:
        return {"type": "json_schema", "json_schema": {"name": name, **fields}}

    schema = rewritten(_as_one_object(schema), _without_tuples)
    is_closed = not any(map(_is_open, _parts(schema)))
    if model.is_claude:  # Anthropic closes an open object, so the model could send only {}.
        return [_form(asking(schema=schema))] if is_closed else []
    is_openai = model.provider in ("openai", "azure", "openrouter")
    can_be_strict = is_openai and is_closed and not any(map(_would_change_meaning, _parts(schema)))
    lax = _form(asking(schema=schema))
    if not can_be_strict:
        return [lax]
    return [_form(asking(schema=rewritten(schema, _strict), strict=True), is_strict=True), lax]


def _portable(part: Schema) -> Schema:
    """Drops patterns, whose syntax varies, and large bounds, since lowering one would cut a text short."""
    if "prefixItems" in part:  # Ollama would read `items` first, and fail on a tuple's `false`.
        part.pop("items", None)
    if "type" not in part and (choices := choices_of(part)):
        kinds = list(
            dict.fromkeys(map(json_type, choices))
        )  # Without a type, Gemini is told it is an object.
        options = [{"type": kind, "enum": [it for it in choices if json_type(it) == kind]} for kind in kinds]
        rest = {keyword: value for keyword, value in part.items() if keyword not in ("enum", "const")}
        part = rest | (options[0] if len(options) == 1 else {"anyOf": options})
    return {
        keyword: value
        for keyword, value in part.items()
        if keyword != "pattern" and not (keyword in _REPETITIONS and value > _MAX_REPETITIONS)
    }


def _without_tuples(part: Schema) -> Schema:
    """Hosted models know only arrays whose items are all alike."""
    if places := part.pop("prefixItems", None):
        kinds = list({encode(each): each for each in places}.values())
        part["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return part


def _parts(schema: Schema) -> list[Schema]:
    found: list[Schema] = []

    def note(part: Schema) -> Schema:
        found.append(part)
        return part

    rewritten(schema, note)
    return found


def _is_open(part: Schema) -> bool:
    """Whether it allows values that it does not describe, as `dict[str, int]` and `Any` do."""
    kinds = part.get("type") or []
    if "object" in kinds:
        takes_any = not all(isinstance(each, dict) for each in part.get("properties", {}).values())
        return takes_any or part.get("additionalProperties") is not False or "patternProperties" in part
    return ("array" in kinds and not isinstance(part.get("items"), dict)) or part.keys().isdisjoint(
        ("type", "anyOf", "oneOf", "$ref")
    )


def _would_change_meaning(part: Schema) -> bool:
    """A strict schema has null stand for a property that is left out, but null may mean something else there."""
    return any(
        b'"null"' in encode([each.get("type"), each.get("anyOf"), each.get("oneOf")])
        and each.get("default", "unknown") is not None
        for name, each in part.get("properties", {}).items()
        if name not in required_in(part)
    )


def _strict(part: Schema) -> Schema:
    """Every property must be required, so an optional one may be null instead. That is read as its default."""
    if "$ref" in part:
        return {"$ref": part["$ref"]}
    if "oneOf" in part:
        part["anyOf"] = part["oneOf"]
    if "object" in part.get("type", ()):
        required, properties = required_in(part), part.get("properties", {})
        part["properties"] = {
            name: it if name in required else _or_null(it) for name, it in properties.items()
        }
        part["required"] = list(properties)
    return {keyword: value for keyword, value in part.items() if keyword in _STRICT_KEYWORDS}


def _or_null(part: Schema) -> Schema:
    if "anyOf" not in part:
        return {"anyOf": [part, {"type": "null"}]}
    return part if {"type": "null"} in part["anyOf"] else part | {"anyOf": [*part["anyOf"], {"type": "null"}]}


def _as_one_object(schema: Schema) -> Schema:
    """OpenAI and Anthropic refuse `anyOf` at the top, so the choice moves into `action` and `arguments`."""
    if "anyOf" not in schema or "properties" in schema:
        return schema
    options = [option["properties"] for option in schema["anyOf"]]
    properties = options[0] | {
        "action": {"type": "string", "enum": [option["action"]["enum"][0] for option in options]},
        "arguments": {"anyOf": list({encode(it["arguments"]): it["arguments"] for it in options}.values())},
    }
    rest = {keyword: value for keyword, value in schema.items() if keyword != "anyOf"}
    return {**schema["anyOf"][0], "properties": properties, **rest}
