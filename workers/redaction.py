"""Keeping secrets out of what is stored. Errors quote them: a provider may echo the key that it refused."""

import json
import os
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|\w*PASSWORD|PASSWD|PASS)(_\d+)?$|(^|_)(SECRET|BEARER_TOKEN)_",
    re.IGNORECASE,
)
_SECRET_SHAPE = re.compile(
    r"\bsk-[\w-]{16,}|(?<=Bearer )[\w.~+/-]{16,}=*|(?<=://)[^\s/:@]{0,200}:[^\s/@]{1,500}(?=@)"
)
_SHORTEST_SECRET = 8
_MOST_CHARS = 20_000

_declared: set[str] = set()


def redacted(text: str, secrets: Collection[str] | None = None) -> str:
    """A caller with many texts can look up the `secrets` once."""
    if _may_have_shape(text):
        text = _SECRET_SHAPE.sub("[redacted]", without_keys(text, secrets))
    return without_keys(text, secrets)


def _may_have_shape(text: str) -> bool:
    """These are found much faster than the pattern."""
    return "sk-" in text or "Bearer " in text or "://" in text


def without_keys(text: str, secrets: Collection[str] | None = None) -> str:
    """Takes out only what is known to be a secret. That suits a reply which the user's code goes on to read."""
    for secret in environment_secrets().values() if secrets is None else secrets:
        text = text.replace(secret, "[redacted]")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def stored_text(text: str) -> str:
    """An error's text as it may be stored: redacted, and with the middle of a long one left out."""
    text, half = redacted(text), _MOST_CHARS // 2
    return text if len(text) <= _MOST_CHARS else f"{text[:half]}\n[...]\n{text[-half:]}"


def declare_secret(variable: str) -> None:
    """The user has said that this variable holds a key, whatever its name."""
    if variable not in _declared:
        _declared.add(variable)
        _secret_names.cache_clear()


def is_secret_name(variable: str) -> bool:
    return variable in _declared or bool(_SECRET_NAME.search(variable))


@lru_cache(maxsize=1)
def _secret_names(variables: tuple[str, ...]) -> list[str]:
    """The longest secrets first, since one may contain another."""
    return sorted(filter(is_secret_name, variables), key=lambda name: -len(os.environ.get(name, "")))


def environment_secrets() -> dict[str, str]:
    """The values of the variables whose names mark them as secret, by name and longest first."""
    values = {name: os.environ.get(name, "") for name in _secret_names(tuple(os.environ))}
    return {name: value for name, value in values.items() if len(value) >= _SHORTEST_SECRET}


def holds_secret(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return redacted(text) != text


def without_secrets(value: Any, secrets: Collection[str] | None = None) -> Any:
    """`value` is made of JSON's types."""
    secrets = environment_secrets().values() if secrets is None else secrets
    if isinstance(value, dict):
        return {redacted(key, secrets): without_secrets(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, secrets) for item in value]
    return redacted(value, secrets) if isinstance(value, str) else value


def redacted_json(data: bytes, secrets: Collection[str]) -> str:
    """Each text in it is redacted by itself, since a pattern might match across two, or miss one after an escape."""
    text = data.decode(errors="replace")
    escaped = (json.dumps(secret, ensure_ascii=False)[1:-1] for secret in secrets)
    if not (_may_have_shape(text) or any(secret in text for secret in escaped)):
        return text
    return (
        text if (clean := without_secrets(value := json.loads(text), secrets)) == value else json.dumps(clean)
    )
