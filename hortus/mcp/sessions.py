"""The connection that a run's calls to one server share.

Each run has an event loop of its own, whose tasks are cancelled when the run leaves the worker. A session
is one of those tasks, so its connection and its child end with the run.
"""

import asyncio

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from contracts.errors import Unreachable
from hortus.mcp.connection import connected, described, unreachable
from hortus.mcp.servers import Server

_sessions: dict[tuple[asyncio.AbstractEventLoop, Server], "Session"] = {}


async def reach(server: Server, *, timeout_s: float) -> Client:
    """A client whose server has just answered. Raises `Unreachable`."""
    place = asyncio.get_running_loop(), server
    if place not in _sessions:
        _sessions[place] = Session(server)
    try:
        async with asyncio.timeout(timeout_s):
            return await _sessions[place].client()
    except TimeoutError:  # If it is still starting, the next try finds it further on.
        raise unreachable(server, f"it gave no sign of life in {timeout_s:g} s.") from None


class Session:
    def __init__(self, server: Server) -> None:
        self._server, self._place = server, (asyncio.get_running_loop(), server)
        self._opened = asyncio.Future[Client | Unreachable]()
        self._is_over = asyncio.Event()
        self._task = asyncio.create_task(self._keep_open())

    async def client(self) -> Client:
        client = await asyncio.shield(self._opened)
        if isinstance(client, Unreachable):
            raise client
        try:
            # Without this, a server that left an hour ago would look like one that left in mid-call.
            await client.list_tools()
        except Exception as error:
            has_exited = isinstance(error, ConnectionClosedError) and self._server.command
            if has_exited or isinstance(error, SessionNotFoundError):
                self._end()
            raise unreachable(self._server, described(error)) from None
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
        if _sessions.get(self._place) is self:
            del _sessions[self._place]
