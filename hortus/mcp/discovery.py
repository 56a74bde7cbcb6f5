"""Lists an MCP server's tools. It works whether or not the caller has an event loop running."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from contracts.errors import InvalidInput, Unreachable
from contracts.messages import ToolSchema
from hortus.mcp.connection import START_TIMEOUT_S, connected
from hortus.mcp.servers import Server


def list_tools(server: Server) -> dict[str, ToolSchema]:
    loop = asyncio.new_event_loop()
    listing = loop.create_task(_list(server))
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, listing).result()
            finally:
                loop.call_soon_threadsafe(listing.cancel)  # Otherwise Ctrl-C would wait for a silent server.
    except Unreachable as error:
        raise InvalidInput(error.code, error.message) from None
    finally:
        loop.close()


async def _list(server: Server) -> dict[str, ToolSchema]:
    found: dict[str, ToolSchema] = {}
    cursor, visited = None, set[tuple[str, int]]()
    async with connected(server) as client, asyncio.timeout(START_TIMEOUT_S):
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                found[tool.name] = ToolSchema(tool.name, tool.description or "", tool.input_schema)
            # An empty cursor is a cursor. A server that means "no more" by it only repeats itself.
            if (cursor := page.next_cursor) is None or (cursor, len(found)) in visited:
                return found
            visited.add((cursor, len(found)))
