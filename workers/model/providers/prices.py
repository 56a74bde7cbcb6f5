"""What a call costs. The user's own price comes first, then the cost in the reply, and then a maintained list."""

import time
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import NamedTuple
from urllib.parse import urlsplit

from workers.model.providers import litellm_files
from workers.model.providers.options import ModelOptions


def is_known(model: ModelOptions) -> bool:
    """Whether it is known before any call that a call's cost will be."""
    if model.own_price or model.provider == "openrouter" or is_openrouter(model):
        return True
    return (_provider(model) if model.is_direct else litellm_files.price(model)) is not None


def is_openrouter(model: ModelOptions) -> bool:
    return urlsplit(model.address or "").hostname == "openrouter.ai"


def cost_usd(
    model: ModelOptions,
    *,
    tokens_in: int,
    tokens_out: int,
    cached: int = 0,
    written: int = 0,
    reported: float | None = None,
) -> float:
    """The keywords are the fields of a `Usage`. An unknown price counts as 0."""
    if model.own_price:
        return model.own_price.of(tokens_in=tokens_in, tokens_out=tokens_out)
    if reported is not None:
        return reported
    if not model.is_direct:
        price = litellm_files.price(model)
        return price.of(tokens_in=tokens_in, tokens_out=tokens_out) if price else 0.0
    if (provider := _provider(model)) is None:
        return 0.0
    cached = min(cached, tokens_in)
    if written := min(written, tokens_in - cached):
        return _calculated(model.base_model or model.name, provider, tokens_in, tokens_out, cached, written)
    return _listed(model, provider, tokens_in, tokens_out, cached)


def _provider(model: ModelOptions) -> str | None:
    return _provider_at(model, model.address)


@lru_cache(maxsize=1024)
def _provider_at(model: ModelOptions, address: str | None) -> str | None:
    """The list's provider for this model. An unknown server that has a listed name is taken for a gateway."""
    from genai_prices import Usage, calc_price

    name, usage = model.base_model or model.name, Usage(input_tokens=1)
    with suppress(LookupError):
        return calc_price(usage, name, provider_api_url=address).provider.id
    for maker in ("openai", None):
        with suppress(LookupError):
            return calc_price(usage, name, provider_id=maker).provider.id
    return None


def _listed(model: ModelOptions, provider: str, tokens_in: int, tokens_out: int, cached: int) -> float:
    """The list's own sum takes a tenth of a call's time, so it is used only where a price is not per token."""
    name = model.base_model or model.name
    rates = _rates(name, provider, int(time.time() // 60))
    if tokens_in >= rates.up_to:
        return _calculated(name, provider, tokens_in, tokens_out, cached)
    return (tokens_in - cached) * rates.token_in + cached * rates.cached + tokens_out * rates.token_out


class _Rates(NamedTuple):
    """Dollars per token, for prompts of fewer than `up_to` tokens."""

    token_in: float
    cached: float
    token_out: float
    up_to: float


@lru_cache(maxsize=256)
def _rates(name: str, provider: str, _minute: int) -> _Rates:
    """Some prices vary with the time of day."""
    from genai_prices import Usage, calc_price

    listed = calc_price(Usage(), name, provider_id=provider)
    tiers = (tier.start for each in vars(listed.model_price).values() for tier in getattr(each, "tiers", ()))
    token_in, cached, token_out = (
        _calculated(name, provider, *it) for it in ((1, 0, 0), (1, 0, 1), (0, 1, 0))
    )
    return _Rates(token_in, cached, token_out, up_to=0 if listed.total_price else min(tiers, default=inf))


def _calculated(
    name: str, provider: str, tokens_in: int, tokens_out: int, cached: int, written: int = 0
) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=tokens_in, output_tokens=tokens_out, cache_read_tokens=cached, cache_write_tokens=written
    )
    return float(calc_price(usage, name, provider_id=provider).total_price)
