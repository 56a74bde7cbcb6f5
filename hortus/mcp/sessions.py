"""The MCP session that all of a run's calls to one server share.

Each run has its own event loop, whose tasks are cancelled when the run leaves the worker. A session is one of
those tasks, so its connection and its child process end with the run.
"""

import asyncio

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from contracts.errors import Unreachable
from hortus.mcp.connection import connected, error_text, unreachable
from hortus.mcp.servers import Server

_sessions: dict[tuple[asyncio.AbstractEventLoop, Server], "Session"] = {}


async def live_client(server: Server, *, timeout_s: float) -> Client:
    """Returns a client whose server has just answered, or raises `Unreachable`."""
    key = asyncio.get_running_loop(), server
    if key not in _sessions:
        _sessions[key] = Session(server, key)
    try:
        async with asyncio.timeout(timeout_s):
            return await _sessions[key].client()
    except TimeoutError:  # A server that is still starting is left running for the next attempt.
        raise unreachable(server, f"it gave no sign of life in {timeout_s:g} s.") from None


class Session:
    def __init__(self, server: Server, key: tuple[asyncio.AbstractEventLoop, Server]) -> None:
        self._server, self._key = server, key
        self._opened = asyncio.Future[Client | Unreachable]()
        self._is_over = asyncio.Event()
        self._task = asyncio.create_task(self._keep_open())

    async def client(self) -> Client:
        client = await asyncio.shield(self._opened)
        if isinstance(client, Unreachable):
            raise client
        try:
            # Check that the server is alive. Otherwise one that exited long ago would seem to have died mid-call.
            await client.list_tools()
        except Exception as error:
            has_exited = isinstance(error, ConnectionClosedError) and self._server.command
            if has_exited or isinstance(error, SessionNotFoundError):
                self._end()
            raise unreachable(self._server, error_text(error)) from None
        return client

    async def _keep_open(self) -> None:
        try:
            async with connected(self._server) as client:
                self._opened.set_result(client)
                await self._is_over.wait()
        except Unreachable as error:
            if not self._opened.done():
                self._opened.set_result(error)
        finally:
            self._end()

    def _end(self) -> None:
        self._is_over.set()
        if _sessions.get(self._key) is self:
            del _sessions[self._key]
