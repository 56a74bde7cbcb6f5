"""Parses and applies the KEY=VALUE arguments of the commands that take no recipe."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from contracts.errors import InvalidInput
from hortus.cli.options import with_options


def read_settings(words: Sequence[str], **options: str | None) -> dict[str, str]:
    """Parses KEY=VALUE words, and merges in the `options`, which are another way to write a key."""
    for word in words:
        if "=" not in word:
            raise InvalidInput(
                "bad_argument", f"{word!r} is not KEY=VALUE. Put = between a key and its value."
            )
    return with_options(dict(word.split("=", 1) for word in words), options)


def applied(struct: Any, settings: Mapping[str, str], *, skip: int = 0) -> Any:
    """Returns a copy of `struct` with the settings applied, ignoring the first `skip` parts of each key."""
    if not settings:
        return struct
    from hortus.recipes.overrides import Override, construct  # This imports pydantic, which is slow.

    overrides = [Override(key, text, tuple(key.split(".")[skip:])) for key, text in settings.items()]
    return construct(type(struct), asdict(struct), overrides)
