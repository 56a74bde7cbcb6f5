"""One tool of an MCP server. A run stores its fields, and a worker builds it again from them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.messages import ToolSchema
from contracts.tools import Terms, ToolContext
from hortus.mcp.servers import Server, require_sdk


class McpTool(Strict, frozen=True):
    """`listed` is the tool as its server described it when the spec was made."""

    server: Server
    listed: ToolSchema
    prefix: str
    terms: Terms

    def __hash__(self) -> int:
        return hash((self.server, self.name))  # A schema is a dict, which has no hash.

    @property
    def name(self) -> str:
        """The name that agents see."""
        return self.prefix + self.listed.name

    @property
    def schema(self) -> ToolSchema:
        return replace(self.listed, name=self.name)

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        require_sdk()
        from hortus.mcp.call import call
        from hortus.mcp.schemas import check_arguments

        check_arguments(self.listed, arguments)
        return partial(call, self.server, self.listed.name, arguments, context, timeout_s=self.terms.timeout)
