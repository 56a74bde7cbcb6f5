"""One request to a model, in its provider's dialect and in the strictest format that the provider accepts."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from contracts.encoding import encode
from contracts.errors import HortusError
from contracts.model import Chat, Completion, Embeddings
from workers.model.providers import direct, failures, formats, ollama, openai, prices, through_litellm
from workers.model.providers.failures import Failure
from workers.model.providers.options import ModelOptions
from workers.redaction import declare_secret

Send = Callable[[ModelOptions, Chat, msgspec.Raw | None, int | None], Awaitable[Completion]]

_REMEMBERED_S = 600
_MOST_REMEMBERED = 1000

_has_answered: set[str | None] = set()  # The addresses of servers that have answered at least once.
# For a model and a schema: how many formats it refused, whether it refused a seed, and when.
_refused: dict[tuple[ModelOptions, bytes], tuple[int, bool, float]] = {}


async def ask(model: ModelOptions, chat: Chat, schema: dict[str, Any] | None, seed: int) -> Completion:
    """A request that is refused as malformed is free, so it is sent again in a looser form."""
    if model.api_key_env:
        declare_secret(model.api_key_env)
    send: Send = ollama.send if model.is_ollama else openai.send if model.is_direct else through_litellm.send
    subject, address = (model, encode(schema)), model.address
    forms, (skipped, is_seedless) = formats.strictest_first(*subject), _recently_refused(subject)
    error: HortusError | None = None
    while skipped < len(forms):
        try:
            completion = await send(model, chat, forms[skipped].request, None if is_seedless else seed)
        except Failure as failure:
            if failure.was_sent:
                _has_answered.add(address)
            error = failures.translate(failure, model, has_answered=address in _has_answered)
            if error.code != failures.BAD_REQUEST:
                break
            if not is_seedless and "seed" in failure.text:
                is_seedless = True
            else:  # Without `strict` the same schema may do, but only if the schema was the trouble.
                skipped += 2 if forms[skipped].is_strict and not failure.blames_schema else 1
        else:
            _has_answered.add(address)
            if error:
                _remember(subject, skipped, is_seedless)
            return completion
    assert error is not None
    raise error  # It is raised outside `except`, so that it has no context, which might quote the key.


async def embed(model: ModelOptions, texts: list[str]) -> Embeddings:
    send = ollama.embed if model.is_ollama else openai.embed if model.is_direct else through_litellm.embed
    if model.api_key_env:
        declare_secret(model.api_key_env)
    try:
        vectors, counted = await send(model, texts)
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
            raise Failure(200, f"The reply has no vector of one length for each of the {len(texts)} texts.")
    except Failure as failure:
        error = failures.translate(failure, model, has_answered=model.address in _has_answered)
    else:
        _has_answered.add(model.address)
        tokens = direct.tokens(counted, texts)
        return Embeddings(vectors, tokens, prices.cost_usd(model, tokens_in=tokens, tokens_out=0))
    raise error


def _recently_refused(subject: tuple[ModelOptions, bytes]) -> tuple[int, bool]:
    skipped, is_seedless, at = _refused.get(subject, (0, False, 0.0))
    return (skipped, is_seedless) if time.monotonic() - at < _REMEMBERED_S else (0, False)


def _remember(subject: tuple[ModelOptions, bytes], skipped: int, is_seedless: bool) -> None:
    if len(_refused) > _MOST_REMEMBERED:
        _refused.clear()
    _refused[subject] = skipped, is_seedless, time.monotonic()
