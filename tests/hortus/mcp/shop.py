"""An MCP server: `python shop.py FOLDER [SOCKET_FD]`. It notes its starts and its calls in the folder."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

FOLDER = Path(sys.argv[1])
shop = MCPServer("shop")
pair = asyncio.Barrier(2)


def note(name, line):
    with (FOLDER / name).open("a") as file:
        print(line, file=file)


@shop.tool()
def price(item: str, count: int, context: Context) -> dict[str, int]:
    """What some items cost."""
    note("calls", context.request_context.meta["hortus/request_id"])
    return {item: 3 * count}


@shop.tool(structured_output=False)
def variable(name: str, fail: bool = False) -> str:
    if fail:
        raise ToolError(f"Refused {os.environ[name]}")
    return os.environ.get(name, "unset")


@shop.tool()
async def meet() -> int:
    await pair.wait()
    return os.getpid()


@shop.tool()
def crash() -> str:
    """Takes effect, and the first time does not live to say so."""
    is_first = not (FOLDER / "calls").exists()
    note("calls", "crash")
    return os._exit(1) if is_first else "survived"


@shop.tool()
async def hang() -> None:
    """Blocks the whole server, so that it does not even notice the end of its input."""
    note("calls", "hang")
    os.read(os.pipe()[0], 1)


def guarded(app):
    async def check_token(scope, receive, send):
        given = dict(scope.get("headers", ())).get(b"authorization", b"").decode()
        is_admitted = scope["type"] != "http" or given == f"Bearer {os.environ['SHOP_PASS']}"
        await (app if is_admitted else Response(status_code=401))(scope, receive, send)

    return check_token


note("starts", os.getpid())
if sys.argv[2:]:
    server = uvicorn.Server(uvicorn.Config(guarded(shop.streamable_http_app()), log_level="error"))
    server.run([socket.socket(fileno=int(sys.argv[2]))])
elif (FOLDER / "closed").exists():
    sys.exit("The shop is closed.")
else:
    shop.run()
