"""Opening a connection to an MCP server, and saying why when that fails."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import TemporaryFile
from typing import TextIO

import httpx2
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from contracts.errors import Unreachable
from hortus.mcp.servers import Server
from hortus.text import printable
from workers.redaction import stored_text

PATIENCE_S = 120  # `npx` and `uvx` may have to download the server first.

_LAST_WORDS_BYTES = 16_384
# A worker that is killed stops no child, and not every server leaves when its input ends. The SDK gives this
# shell a process group of its own, which it ends once the server has left, or a second after the input has.
_LEASH = '{ cat; sleep 1; kill -s KILL -- -$$; } | { "$@"; kill -s KILL -- -$$; }'


@asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Client]:
    """Raises `Unreachable`. What a child prints is kept from the terminal, and quoted only if it fails."""
    with TemporaryFile("w+") as output:
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(PATIENCE_S):
                    client = await stack.enter_async_context(await _client(server, stack, output))
                yield client
        except Exception as error:
            raise unreachable(server, f"{described(error)}\n{_last_words(output)}") from None


def unreachable(server: Server, cause: str) -> Unreachable:
    message = server.without_token(f"{server} cannot be reached: {cause.strip()}")
    return Unreachable("tool_unreachable", printable(stored_text(message)))


def described(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error.__cause__, httpx2.RequestError):  # The SDK gives only its class.
        error = error.__cause__
    return str(error) or type(error).__name__


async def _client(server: Server, stack: AsyncExitStack, output: TextIO) -> Client:
    if server.url:
        http = httpx2.AsyncClient(
            headers=_authorization(server),
            timeout=None,  # Each call has its tool's.
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_require_admission]},
        )
        transport = streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=None,  # A result that is too large is refused later, in words that say so.
            keep_open_on_network_error=True,  # One call's bad luck must not cut off the others.
        )
    else:
        env = {name: server.variable(name) for name in server.env}
        child = StdioServerParameters(command="/bin/sh", args=["-c", _LEASH, "sh", *server.command], env=env)
        transport = stdio_client(child, errlog=output)
    # A call whose result strays from its schema has taken effect all the same.
    return Client(transport, cache=None, validate_tool_results=False)


def _authorization(server: Server) -> dict[str, str]:
    return (
        {"Authorization": f"Bearer {server.variable(server.token_env).strip()}"} if server.token_env else {}
    )


async def _require_admission(response: httpx2.Response) -> None:
    """The SDK would say only that the server returned an error."""
    if response.status_code in (401, 403):
        raise httpx2.RequestError(f"HTTP {response.status_code}. Check the token that token_env names.")


def _last_words(output: TextIO) -> str:
    start = max(0, os.fstat(output.fileno()).st_size - _LAST_WORDS_BYTES)
    lines = os.pread(output.fileno(), _LAST_WORDS_BYTES, start).decode(errors="replace").splitlines()
    return "\n".join(lines[bool(start) :][-10:])  # A line that is cut could hold half a secret.
