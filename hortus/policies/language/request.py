"""Makes one request through LiteLLM. This code runs only on the thread in `litellm_thread.py`."""

import os
from functools import cache
from typing import Any, get_args

import litellm

from contracts.errors import HortusError
from contracts.model import Chat, Completion
from hortus.policies.language import errors, formats, prices
from hortus.policies.language.options import OLLAMA, ModelOptions, ResponseFormat

_PASSED_ON = ("api_version", "temperature", "top_p", "max_tokens", "reasoning_effort")
_NO_TIMEOUT_S = 10**6  # The caller enforces `call_timeout_s`.
_STRICTEST_FIRST: tuple[ResponseFormat, ...] = get_args(ResponseFormat)

_has_answered: set[str | None] = set()  # The addresses of servers that have answered at least once.
_accepted_format: dict[ModelOptions, ResponseFormat] = {}


async def ask(model: ModelOptions, chat: Chat, schema: dict[str, Any], seed: int) -> Completion:
    """Returns the model's reply. A request refused as malformed is free, so it is retried with a looser format."""
    failure: HortusError
    for form in _formats_to_try(model):
        try:
            response = await litellm.acompletion(
                messages=[dict(message) for message in chat],  # LiteLLM may modify these.
                response_format=formats.response_format(form, schema, for_ollama=model.is_ollama),
                seed=seed,
                **_options(model),
            )
        except Exception as error:
            if not errors.is_unreachable(error):
                _has_answered.add(model.address)
            failure = errors.translate(error, model, has_answered=model.address in _has_answered)
            if failure.code != errors.BAD_REQUEST:
                break
        else:
            _has_answered.add(model.address)
            _accepted_format[model] = form
            return _completion(response, model, chat)
    raise failure  # Raised outside `except` so that it has no context: LiteLLM's exception may quote the key.


def _formats_to_try(model: ModelOptions) -> tuple[ResponseFormat, ...]:
    if model.response_format:
        return (model.response_format,)
    return _STRICTEST_FIRST[_STRICTEST_FIRST.index(_accepted_format.get(model, "json_schema")) :]


def _options(model: ModelOptions) -> dict[str, Any]:
    options = {name: getattr(model, name) for name in _PASSED_ON}
    options |= {"model": model.model, "api_base": model.address, "timeout": _NO_TIMEOUT_S}
    options |= {"max_retries": 0, "drop_params": True}  # Not every provider takes a seed or a format.
    if model.is_ollama:
        _register(model.model)
        options |= {"num_ctx": model.num_ctx, "keep_alive": model.keep_alive, "think": model.think}
        options["extra_body"] = {"truncate": False}  # Otherwise Ollama silently cuts a long prompt.
    elif model.provider == "openai" and model.api_base and not os.environ.get("OPENAI_API_KEY"):
        options["api_key"] = "none"  # A local server may need no key, but the client insists on one.
    return {name: value for name, value in options.items() if value is not None}


@cache
def _register(ollama_model: str) -> None:
    """Registers the model. Otherwise LiteLLM asks Ollama about it, with requests that block the event loop."""
    free = {"input_cost_per_token": 0, "output_cost_per_token": 0}
    litellm.register_model({ollama_model: {"litellm_provider": OLLAMA, "mode": "chat", **free}})


def _completion(response: Any, model: ModelOptions, chat: Chat) -> Completion:
    choice = response.choices[0] if response.choices else None
    message = getattr(choice, "message", None)
    text = getattr(message, "content", None) or ""
    reasoning = getattr(message, "reasoning_content", None) or ""
    functions = [getattr(call, "function", None) for call in getattr(message, "tool_calls", None) or ()]
    tool_calls = tuple((each.name or "", each.arguments or "") for each in functions if each)
    tokens_in = _tokens(response, "prompt_tokens", [message["content"] for message in chat])
    tokens_out = _tokens(response, "completion_tokens", [text, reasoning, *(call[1] for call in tool_calls)])
    return Completion(
        text=text,
        reasoning=reasoning,
        tool_calls=tool_calls,
        is_cut_off=getattr(choice, "finish_reason", None) == "length",
        tokens_in=tokens_in,
        tokens_out=tokens_out,
        cost_usd=_cost_usd(response, model, tokens_in=tokens_in, tokens_out=tokens_out),
    )


def _tokens(response: Any, count: str, texts: list[str]) -> int:
    """Returns the reported token count. If there is none it estimates one, so that a token limit still applies."""
    reported = getattr(getattr(response, "usage", None), count, None)
    return reported if isinstance(reported, int) and 0 < reported < 10**9 else -(-sum(map(len, texts)) // 4)


def _cost_usd(response: Any, model: ModelOptions, *, tokens_in: int, tokens_out: int) -> float:
    # LiteLLM's own figure allows for cached tokens and price tiers, so it is preferred to its list.
    if model.own_price is None and (reported := response._hidden_params.get("response_cost") or 0) > 0:
        return float(reported)
    price = model.own_price or prices.price(model.provider, model.name)
    return tokens_in * price.token_in + tokens_out * price.token_out if price else 0.0
