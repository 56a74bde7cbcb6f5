"""What LiteLLM knows of providers and models. It is read from its files, because importing it takes seconds."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from contracts.errors import InvalidInput
from workers.model.providers.options import ModelOptions, Price

_THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}


class _Entry(msgspec.Struct):
    litellm_provider: str = ""
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    supports_reasoning: bool | None = None
    supports_adaptive_thinking: bool | None = None


def require_litellm() -> Path:
    """Returns the folder of the LiteLLM package, or raises if it is not installed."""
    found = find_spec("litellm")
    if found is None or found.origin is None:
        raise InvalidInput(
            "missing_extra", "litellm:// needs LiteLLM. Install it: pip install 'hortus[litellm]'"
        )
    return Path(found.origin).parent


@cache
def providers() -> frozenset[str]:
    home = require_litellm()
    source = (home / "types/utils.py").read_text(encoding="utf-8")
    members = source.partition("\nclass LlmProviders(")[2].partition("\n\n\n")[0]
    declared = msgspec.json.decode((home / "llms/openai_like/providers.json").read_bytes())
    return frozenset([*re.findall(r'^    \w+ = "(.+?)"', members, re.MULTILINE), *declared])


def price(model: ModelOptions) -> Price | None:
    entry = _entry(model.provider, model.base_model or model.name)
    if entry.input_cost_per_token is None or entry.output_cost_per_token is None:
        return None
    return Price(entry.input_cost_per_token, entry.output_cost_per_token)


def thinking_budget(model: ModelOptions) -> int:
    """The tokens that LiteLLM sets aside for an older Claude's reasoning. `max_tokens` must be more."""
    entry = _entry(model.provider, model.base_model or model.name)
    has_budget = model.is_claude and entry.supports_reasoning and not entry.supports_adaptive_thinking
    return _THINKING_BUDGETS.get(model.reasoning_effort or "", 0) if has_budget else 0


@cache
def _entry(provider: str, name: str) -> _Entry:
    listed = (require_litellm() / "model_prices_and_context_window_backup.json").read_bytes()
    entries = msgspec.json.decode(listed, type=dict[str, msgspec.Raw])
    name = name.removeprefix(f"{provider}/")
    if (entry := msgspec.json.decode(entries.get(f"{provider}/{name}", b"{}"), type=_Entry)).litellm_provider:
        return entry
    # Large providers' models are listed by name alone, with a provider such as `bedrock_converse`.
    entry = msgspec.json.decode(entries.get(name, b"{}"), type=_Entry)
    return entry if entry.litellm_provider.startswith(provider) else _Entry()
