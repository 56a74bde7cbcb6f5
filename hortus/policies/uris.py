"""Resolves a policy URI, such as `fake://` or `ollama://qwen3`, to a policy."""

import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, get_args
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec.structs import replace

from contracts.errors import InvalidInput, alternatives
from hortus.policies.fake import FakeModel
from hortus.policies.language.model import ChatModel
from hortus.policies.language.options import EFFORTS, OLLAMA, OLLAMA_OPTIONS, ResponseFormat, bad_option
from hortus.policies.random import RandomModel
from hortus.policies.trained.model import TrainedModel

_SECRET = re.compile(
    r"""
      (?: ^ | :// | [?&;\#] ) [\w.-]* (?: key | (?<!cost_per_) token | secret | password | passwd
                                        | credentials? | auth | authorization ) =
    | (?: ^ | :// ) [^/:?]* : (?!//) [^@?&]* @
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MODEL_NAME = re.compile(r"[^\s&=#\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def resolve(uri: str) -> object:
    """Returns the policy that `uri` names: an instance, or a class that is built with no arguments."""
    if _SECRET.search(unquote(uri)):  # Checked first, because the messages below quote parts of the URI.
        raise InvalidInput(
            "secret_in_uri",
            "A policy URI holds a key or a password, and a run's spec is stored with its URIs. "
            "Take it out, and give it to the workers in an environment variable.",
        )
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme not in _SCHEMES:
        choices = alternatives(f"{scheme}://", (f"{known}://" for known in _SCHEMES))
        raise InvalidInput("unknown_policy", f"There is no policy {scheme + separator!r}. {choices}")
    return _SCHEMES[scheme](rest)


def _fake(rest: str) -> FakeModel:
    options = _options("fake", rest, known=("latency_ms", "jitter_ms"))
    return FakeModel((), **{name: _number(name, text) for name, text in options.items()})


def _random(rest: str) -> RandomModel:
    _options("random", rest, known=())
    return RandomModel()


def _ollama(rest: str) -> ChatModel:
    name, _, query = rest.partition("?")
    if not _MODEL_NAME.fullmatch(name):
        raise _bad_uri("ollama:// needs the name of a model that `ollama list` shows, as in ollama://qwen3.")
    return _language_model("ollama", f"{OLLAMA}/{name}", query, without=("api_version", "base_model"))


def _openai(rest: str) -> ChatModel:
    name, _, query = rest.partition("?")
    if not _MODEL_NAME.fullmatch(name):
        raise _bad_uri("openai:// needs the name of a model, as in openai://gpt-6-luna.")
    return replace(_language_model("openai", f"openai/{name}", query, without=OLLAMA_OPTIONS), is_direct=True)


def _litellm(rest: str) -> ChatModel:
    model, _, query = rest.partition("?")
    provider, _, name = model.partition("/")
    if not provider or not _MODEL_NAME.fullmatch(name):
        raise _bad_uri(
            "litellm:// needs a provider and a model, as in litellm://anthropic/claude-sonnet-5-5."
        )
    if provider in ("ollama", OLLAMA):
        return _ollama(f"{name}?{query}")
    return _language_model("litellm", model, query, without=OLLAMA_OPTIONS)


def _language_model(scheme: str, model: str, query: str, *, without: Collection[str]) -> ChatModel:
    fields = msgspec.structs.fields(ChatModel)
    types = {field.name: field.type for field in fields if field.name not in ("model", "is_direct", *without)}
    options = _options(scheme, f"?{query}", known=types)
    if (effort := options.get("reasoning_effort", "low")) not in EFFORTS:
        raise bad_option(f"reasoning_effort cannot be {effort!r}. {alternatives(effort, EFFORTS)}")
    return ChatModel(model, **{name: _typed(name, text, types[name]) for name, text in options.items()})


def _python(rest: str) -> type:
    from workers.usercode.loader import import_file
    from workers.usercode.origins import where

    # The path is not URL-decoded, because %, + and # are ordinary characters in file names.
    file, _, name = rest.rpartition(":")
    if not file or not name.isidentifier():
        raise _bad_uri(
            f"python://{rest} does not name a file and a class. Write python://path/to/file.py:Class."
        )
    path = _existing_file(file)
    try:
        module = import_file(path)
    except (Exception, SystemExit) as error:
        raise InvalidInput(
            "policy_import_failed", f"Importing {path} failed: {where(error)}. Correct it and try again."
        ) from error
    classes = ((key, value) for key, value in vars(module).items() if isinstance(value, type))
    policies = {key: cls for key, cls in classes if inspect.iscoroutinefunction(getattr(cls, "decide", None))}
    if name in policies:
        return policies[name]
    raise InvalidInput(
        "policy_class_missing",
        f"{path} has no class {name} with `async def decide(self, observation)`. "
        + (alternatives(name, policies) if policies else "Define one there."),
    )


_SCHEMES: dict[str, Callable[[str], object]] = {
    "fake": _fake,
    "file": lambda rest: TrainedModel(f"file://{rest}"),
    "litellm": _litellm,
    "ollama": _ollama,
    "openai": _openai,
    "python": _python,
    "random": _random,
    "run": lambda rest: TrainedModel(f"run://{rest}"),
    "wandb": lambda rest: TrainedModel(f"wandb://{rest}"),
}


def _options(scheme: str, rest: str, *, known: Collection[str]) -> dict[str, str]:
    """Parses the options after "?", and refuses a name or a path before it."""
    target, _, query = rest.partition("?")
    if target:
        raise _bad_uri(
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


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise bad_option(f"{name} cannot be {text!r}. Give a number, such as {name}=500.") from None


def _typed(name: str, text: str, annotation: Any) -> Any:
    try:
        # JSON's numbers need a digit before the point, and people leave it out.
        return msgspec.convert(f"0{text}" if text.startswith(".") else text, annotation, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        choices = get_args(ResponseFormat) if name == "response_format" else ()
        remedy = alternatives(text, choices) if choices else f"{str(error).replace(' | null', '')}."
        raise bad_option(f"{name} cannot be {text!r}. {remedy}") from None


def _existing_file(file: str) -> Path:
    """Returns the file's path. No shell expands a leading ~ in a URI, so this does, unless that literal path exists."""
    path = Path(file).absolute()
    try:
        if not path.is_file() and file.startswith("~/"):
            path = Path(file).expanduser()
        if path.is_file():
            return path
        cause = "there is no such file"
    except OSError as error:
        cause = str(error.strerror).lower()
    raise InvalidInput(
        "policy_file_missing",
        f"The policy in {path} cannot be read: {cause}. Give a path from the working directory, "
        "or an absolute one, as in python:///home/me/policy.py:Class.",
    )


def _bad_uri(message: str) -> InvalidInput:
    return InvalidInput("bad_policy_uri", message)
