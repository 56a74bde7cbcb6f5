"""`hortus.mcp.tools`, which turns an MCP server's tools into outside tools. The MCP SDK is imported lazily."""

from collections.abc import Sequence

import msgspec

from contracts.errors import InvalidInput, alternatives
from contracts.messages import ToolSchema
from contracts.stored_spec import StoredSpec
from contracts.tools import DEFAULT_TIMEOUT_S, Effect, OutsideTool, Terms
from hortus.mcp.servers import Server, require_sdk, string_tuple
from hortus.mcp.tool import McpTool
from workers.usercode.loader import spec_being_loaded

__all__ = ["tools"]


def tools(
    *,
    command: Sequence[str] = (),
    env: Sequence[str] = (),
    url: str | None = None,
    token_env: str | None = None,
    only: Sequence[str] | None = None,
    prefix: str = "",
    effect: Effect = "once",
    timeout: float = DEFAULT_TIMEOUT_S,
    approval: bool = False,
) -> list[OutsideTool]:
    """List a server's tools, for `Agent(tools=...)`. For other settings on some tools, call it again with `only`.

    command: the program and arguments of a server that speaks on its standard streams.
    env: the names of environment variables to pass on to it, besides PATH, HOME and the like.
    url: the address of a server that speaks Streamable HTTP.
    token_env: the name of the environment variable that has its bearer token.
    only: the tools to take, in this order. By default all, in the order of their names.
    prefix: goes before each name as agents see it, so that two servers' names need not clash.
    effect, timeout, approval: as for `hortus.tool`.
    """
    server = Server(string_tuple(command, "command"), string_tuple(env, "env"), url, token_env)
    server.refuse_secrets()
    terms = Terms(effect, timeout, approval)
    names = None if only is None else string_tuple(only, "only")
    if not isinstance(prefix, str):
        raise InvalidInput("invalid_tool", f"prefix is text, not {prefix!r:.60}.")
    if spec := spec_being_loaded.get():
        offered = {name: ToolSchema(name, "", {}) for name in names or ()} | _stored_tools(spec, server)
    else:
        require_sdk()
        from hortus.mcp.discovery import list_tools

        offered = list_tools(server)
    for name in names or ():
        if name not in offered:
            raise InvalidInput("unknown_tool", f"{server} has no tool {name}. {alternatives(name, offered)}")
    chosen = sorted(offered) if names is None else names
    return [McpTool(server, offered[name], prefix, terms) for name in chosen]


def _stored_tools(spec: StoredSpec, server: Server) -> dict[str, ToolSchema]:
    """Returns the server's tools as the run stored them, so a worker that imports the script needs no server."""
    codes = (tool.code for tool in spec.outside.values() if tool.code.refers_to(McpTool))
    stored = (msgspec.convert(code.config, McpTool) for code in codes)
    return {tool.listed.name: tool.listed for tool in stored if tool.server == server}
