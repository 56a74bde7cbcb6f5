"""Opens a connection to an MCP server, and explains why if it cannot."""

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

START_TIMEOUT_S = 120  # `npx` and `uvx` may have to download the server first.

_TAIL_BYTES = 16_384
# A killed worker cannot stop its child, and some servers keep running when their input closes. So the server
# runs under this shell, which kills its own process group when the server exits or 1 s after the input closes.
_SUPERVISOR = '{ cat; sleep 1; kill -s KILL -- -$$; } | { "$@"; kill -s KILL -- -$$; }'


@asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Client]:
    """Yields a client, or raises `Unreachable`. A child's stderr is captured, and is quoted only on failure."""
    with TemporaryFile("w+") as output:
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(START_TIMEOUT_S):
                    client = await stack.enter_async_context(await _client(server, stack, output))
                yield client
        except Exception as error:
            raise unreachable(server, f"{error_text(error)}\n{_output_tail(output)}") from None


def unreachable(server: Server, cause: str) -> Unreachable:
    message = server.without_token(f"{server} cannot be reached: {cause.strip()}")
    return Unreachable("tool_unreachable", printable(stored_text(message)))


def error_text(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error.__cause__, httpx2.RequestError):  # The SDK's message names only the class.
        error = error.__cause__
    return str(error) or type(error).__name__


async def _client(server: Server, stack: AsyncExitStack, output: TextIO) -> Client:
    if server.url:
        token_env = server.token_env
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {server.variable(token_env).strip()}"} if token_env else {},
            timeout=None,  # Each call is limited by its tool's timeout.
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_require_authorized]},
        )
        transport = streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=None,  # An oversized result is refused later, with a clearer message.
            keep_open_on_network_error=True,  # A network error in one call must not cut off the others.
        )
    else:
        env = {name: server.variable(name) for name in server.env}
        args = ["-c", _SUPERVISOR, "sh", *server.command]
        transport = stdio_client(StdioServerParameters(command="/bin/sh", args=args, env=env), errlog=output)
    # Results are not validated: a call has taken effect even if its result does not match the schema.
    return Client(transport, cache=None, validate_tool_results=False)


async def _require_authorized(response: httpx2.Response) -> None:
    """Reports a refused token, for which the SDK would say only that the server returned an error."""
    if response.status_code in (401, 403):
        raise httpx2.RequestError(f"HTTP {response.status_code}. Check the token that token_env names.")


def _output_tail(output: TextIO) -> str:
    start = max(0, os.fstat(output.fileno()).st_size - _TAIL_BYTES)
    lines = os.pread(output.fileno(), _TAIL_BYTES, start).decode(errors="replace").splitlines()
    return "\n".join(lines[bool(start) :][-10:])  # Drop a cut line: it may hold half a secret.
