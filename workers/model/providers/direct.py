"""What the dialects that we speak ourselves have in common: sending JSON with a key, and counting tokens."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from contracts.encoding import encode
from workers.model import http_client
from workers.model.providers.failures import Failure
from workers.model.providers.options import ModelOptions

T = TypeVar("T")


async def post(model: ModelOptions, url: str, body: dict[str, Any], reply_type: type[T]) -> T:
    """Options that are None are left out. Raises `Failure` unless the answer is a `reply_type`."""
    headers = {"Content-Type": "application/json"}
    if key := model.key:
        headers["Authorization"] = f"Bearer {key}"
    if not (key.isascii() and key.isprintable()) or (model.api_key_env and not key):
        raise Failure(401, "")
    response = await send("POST", url, headers, encode(without_none(body)))
    try:
        # Unlike msgspec, json takes half of an emoji, which models do write.
        answer = json.loads(response.body)
        if response.status == 200 and not answer.get("error"):
            return msgspec.convert(answer, reply_type)
    except (ValueError, AttributeError, RecursionError, msgspec.ValidationError):
        pass
    raise Failure(
        response.status,
        response.body.decode(errors="replace"),
        response.headers,
        proxy=http_client.proxy_for(url),
    )


async def send(method: str, url: str, headers: Mapping[str, str], body: bytes) -> http_client.Response:
    proxy = http_client.proxy_for(url)
    try:
        return await http_client.send(method, url, headers, body, proxy=proxy)
    except http_client.NoResponse as error:
        raise Failure(None, str(error), was_sent=error.was_sent, proxy=proxy) from None


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def tokens(reported: object, texts: Iterable[str]) -> int:
    """The count that was reported. If there is none, this estimates it, so that a limit of tokens still applies."""
    return reported if isinstance(reported, int) and 0 < reported < 10**9 else -(-sum(map(len, texts)) // 4)


def as_text(arguments: Any) -> str:
    """A tool call's arguments come as JSON in a text from some servers, and as an object from others."""
    return arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
