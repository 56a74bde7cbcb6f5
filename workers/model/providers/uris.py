"""The URIs of language models, such as `ollama://qwen3`, and the rules for options that all policy URIs share."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, get_args
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec.structs import replace

from contracts.errors import InvalidInput, alternatives
from workers.model.providers.model import ChatModel
from workers.model.providers.options import EFFORTS, OLLAMA, OLLAMA_OPTIONS, ResponseFormat, bad_option

_SECRET = re.compile(
    r"""
      (?: ^ | :// | [?&;\#] ) [\w.-]* (?: key | (?<!cost_per_) token | secret | password | passwd
                                        | credentials? | auth | authorization ) =
    | (?: ^ | :// ) [^/:?]* : (?!//) [^@?&]* @
    """,
    re.IGNORECASE | re.VERBOSE,
)


_MODEL_NAME = re.compile(r"[^\s&=#\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


@lru_cache(maxsize=256)
def language_model(uri: str) -> ChatModel:
    refuse_secrets(uri)
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme not in LANGUAGE_SCHEMES:
        choices = ", ".join(f"{known}://NAME" for known in LANGUAGE_SCHEMES)
        raise InvalidInput("unknown_policy", f"{uri!r:.80} is no language model. Write one of {choices}.")
    return LANGUAGE_SCHEMES[scheme](rest)


def refuse_secrets(uri: str) -> None:
    """This comes first, because other messages quote parts of the URI."""
    if _SECRET.search(unquote(uri)):
        raise InvalidInput(
            "secret_in_uri",
            "A policy URI holds a key or a password, and a run's spec is stored with its URIs. "
            "Take it out, and give it to the workers in an environment variable.",
        )


def _ollama(rest: str) -> ChatModel:
    name, _, query = rest.partition("?")
    if not _MODEL_NAME.fullmatch(name):
        raise bad_uri("ollama:// needs the name of a model that `ollama list` shows, as in ollama://qwen3.")
    return _with_options("ollama", f"{OLLAMA}/{name}", query, without=("api_version", "base_model"))


def _openai(rest: str) -> ChatModel:
    name, _, query = rest.partition("?")
    if not _MODEL_NAME.fullmatch(name):
        raise bad_uri("openai:// needs the name of a model, as in openai://gpt-6-luna.")
    return replace(_with_options("openai", f"openai/{name}", query, without=OLLAMA_OPTIONS), is_direct=True)


def _litellm(rest: str) -> ChatModel:
    model, _, query = rest.partition("?")
    provider, _, name = model.partition("/")
    if not provider or not _MODEL_NAME.fullmatch(name):
        raise bad_uri("litellm:// needs a provider and a model, as in litellm://anthropic/claude-sonnet-5-5.")
    if provider in ("ollama", OLLAMA):
        return _ollama(f"{name}?{query}")
    return _with_options("litellm", model, query, without=OLLAMA_OPTIONS)


LANGUAGE_SCHEMES: dict[str, Callable[[str], ChatModel]] = {
    "litellm": _litellm,
    "ollama": _ollama,
    "openai": _openai,
}


def _with_options(scheme: str, model: str, query: str, *, without: Collection[str]) -> ChatModel:
    fields = msgspec.structs.fields(ChatModel)
    types = {field.name: field.type for field in fields if field.name not in ("model", "is_direct", *without)}
    options = parse_options(scheme, f"?{query}", known=types)
    if (effort := options.get("reasoning_effort", "low")) not in EFFORTS:
        raise bad_option(f"reasoning_effort cannot be {effort!r}. {alternatives(effort, EFFORTS)}")
    return ChatModel(model, **{name: _typed(name, text, types[name]) for name, text in options.items()})


def parse_options(scheme: str, rest: str, *, known: Collection[str]) -> dict[str, str]:
    """Parses the options after "?", and refuses a name or a path before it."""
    target, _, query = rest.partition("?")
    if target:
        raise bad_uri(
            f"{scheme}:// takes no name or path. Write {scheme}:// alone, with any options after a '?'."
        )
    options: dict[str, str] = {}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in known:
            raise InvalidInput(
                "unknown_policy_option", f"{scheme}:// has no option {name!r}. {alternatives(name, known)}"
            )
        if name in options:
            raise bad_option(f"{scheme}:// has {name} twice. Give it once.")
        options[name] = text
    return options


def _typed(name: str, text: str, annotation: Any) -> Any:
    try:
        # JSON's numbers need a digit before the point, and people leave it out.
        return msgspec.convert(f"0{text}" if text.startswith(".") else text, annotation, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        choices = get_args(ResponseFormat) if name == "response_format" else ()
        remedy = alternatives(text, choices) if choices else f"{str(error).replace(' | null', '')}."
        raise bad_option(f"{name} cannot be {text!r}. {remedy}") from None


def bad_uri(message: str) -> InvalidInput:
    return InvalidInput("bad_policy_uri", message)
