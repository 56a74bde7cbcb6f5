"""Helpers that read requests and build responses. Errors have the same shape as with `--json`."""

from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from contracts.errors import InvalidInput

Query = TypeVar("Query")

_MOST_BODY_BYTES = 1_000_000


async def body_of(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_BODY_BYTES:
            raise InvalidInput("too_large", f"A request may have {_MOST_BODY_BYTES:,} bytes. Send less.")
    return body


async def query_of(request: Request, shape: type[Query]) -> Query:
    """Decodes a request's parameters from the body of a POST, or else from the URL."""
    body = await body_of(request) if request.method == "POST" else None
    try:
        if body is None:
            return msgspec.convert(dict(request.query_params), shape, strict=False)
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInput("bad_request", f"The request is not valid: {error}. Check the URL.") from None


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(status: int, code: str, message: str) -> Response:
    return reply({"error": {"code": code, "message": message.encode(errors="replace").decode()}}, status)
