"""LiteLLM's providers and prices. They are read from its files, because importing it takes seconds."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from contracts.errors import InvalidInput


class Price(NamedTuple):
    """Dollars per token."""

    token_in: float
    token_out: float


class _Entry(msgspec.Struct):
    litellm_provider: str = ""
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None


def require_litellm() -> Path:
    """Returns the folder of the LiteLLM package, or raises if it is not installed."""
    found = find_spec("litellm")
    if found is None or found.origin is None:
        raise InvalidInput(
            "missing_extra", "Language models need LiteLLM. Install it: pip install 'hortus[litellm]'"
        )
    return Path(found.origin).parent


@cache
def providers() -> frozenset[str]:
    home = require_litellm()
    source = (home / "types/utils.py").read_text(encoding="utf-8")
    members = source.partition("\nclass LlmProviders(")[2].partition("\n\n\n")[0]
    declared = msgspec.json.decode((home / "llms/openai_like/providers.json").read_bytes())
    return frozenset([*re.findall(r'^    \w+ = "(.+?)"', members, re.MULTILINE), *declared])


@cache
def price(provider: str, name: str) -> Price | None:
    listed = (require_litellm() / "model_prices_and_context_window_backup.json").read_bytes()
    entries = msgspec.json.decode(listed, type=dict[str, msgspec.Raw])
    entry = msgspec.json.decode(entries.get(f"{provider}/{name}", b"{}"), type=_Entry)
    if not entry.litellm_provider:
        # Large providers' models are listed by name alone, with a provider such as `bedrock_converse`.
        entry = msgspec.json.decode(entries.get(name, b"{}"), type=_Entry)
        if not entry.litellm_provider.startswith(provider):
            return None
    if entry.input_cost_per_token is None or entry.output_cost_per_token is None:
        return None
    return Price(entry.input_cost_per_token, entry.output_cost_per_token)
