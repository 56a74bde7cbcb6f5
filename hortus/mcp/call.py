"""One call to an MCP server. It fails only if the server says so. After any other error its outcome is unknown."""

from typing import Any, cast

from mcp import MCPError, types

from contracts.errors import CutOff
from contracts.tools import ToolContext
from hortus.mcp.connection import error_text
from hortus.mcp.servers import Server
from hortus.mcp.sessions import live_client

# The SDK uses these codes for replies that it did not get or could not read.
_NO_ANSWER = (types.CONNECTION_CLOSED, types.PARSE_ERROR)
# The SDK also uses these for errors from a proxy, behind which the server may have done the work.
_NO_ANSWER_OVER_HTTP = (*_NO_ANSWER, types.INTERNAL_ERROR, types.INVALID_REQUEST)


class ToolError(Exception):
    """The server says that the call failed."""


async def call(
    server: Server, name: str, arguments: dict[str, Any], context: ToolContext, *, timeout_s: float
) -> Any:
    # Connecting gets half of the timeout. If it used all of it, a call that was never sent would be in doubt.
    client = await live_client(server, timeout_s=timeout_s / 2)
    meta = cast(types.RequestParamsMeta, {"hortus/request_id": context.request_id})
    try:
        result = await client.call_tool(name, arguments, meta=meta)
    except Exception as error:
        cause = server.without_token(error_text(error))
        no_answer = _NO_ANSWER_OVER_HTTP if server.url else _NO_ANSWER
        if isinstance(error, MCPError) and error.code not in no_answer:
            raise ToolError(cause) from None
        raise CutOff("tool_cut_off", f"{server} gave no result: {cause}") from None
    if result.is_error:
        raise ToolError(server.without_token(str(_content(result))))
    value = _content(result) if result.structured_content is None else result.structured_content
    return server.without_token(value)


def _content(result: types.CallToolResult) -> Any:
    """Returns a string if every block is text, and otherwise the blocks in the protocol's JSON form."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if len(texts) == len(result.content):
        return "\n".join(texts)
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
