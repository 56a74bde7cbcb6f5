"""The `httpx2` clients that a turn hands out. Their transport sends nothing itself: each request becomes a step."""

from collections.abc import Awaitable, Callable

import httpx2

from contracts.encoding import encode
from contracts.errors import InvalidInput
from workers.model.providers.options import Price
from workers.model.sdk_steps import Reply, SdkRequest


class Transport(httpx2.AsyncBaseTransport, httpx2.BaseTransport):
    def __init__(
        self,
        respond: Callable[[SdkRequest], Awaitable[Reply]],
        block: Callable[[SdkRequest], Reply],
        price: Price | None,
    ) -> None:
        self._respond, self._block, self._price = respond, block, price

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return _response(await self._respond(self._ours(request, await request.aread())))
        except InvalidInput as error:
            return _refusal(request, error)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return _response(self._block(self._ours(request, request.read())))
        except InvalidInput as error:
            return _refusal(request, error)

    def _ours(self, request: httpx2.Request, body: bytes) -> SdkRequest:
        return SdkRequest(request.method, str(request.url), dict(request.headers.items()), body, self._price)


def async_client(transport: Transport) -> httpx2.AsyncClient:
    """It ignores the environment, where a proxy would take requests around the transport."""
    return httpx2.AsyncClient(transport=transport, trust_env=False)


def blocking_client(transport: Transport) -> httpx2.Client:
    return httpx2.Client(transport=transport, trust_env=False)


def _refusal(request: httpx2.Request, error: InvalidInput) -> httpx2.Response:
    """Anthropic's SDK would try twice more and then say only "Connection error", so it gets ours as a reply."""
    if "anthropic-version" not in request.headers:
        raise error
    body = {"type": "error", "error": {"type": error.code, "message": f"Hortus: {error.message}"}}
    return _response(Reply(400, "application/json", encode(body)))


def _response(reply: Reply) -> httpx2.Response:
    headers = {"content-type": reply.content_type, "x-should-retry": "false"}
    return httpx2.Response(reply.status, headers=headers, content=reply.body)
