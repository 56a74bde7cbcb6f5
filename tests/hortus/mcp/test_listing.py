"""A server may list its tools in pages."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

import hortus


@pytest.mark.parametrize(
    "pages",
    [
        pytest.param({None: (["a"], ""), "": (["b"], None)}, id="an empty cursor"),
        pytest.param({None: (["a"], "1"), "1": ([], "2"), "2": (["b"], None)}, id="an empty page"),
        pytest.param({None: (["a", "b"], ""), "": (["a", "b"], "")}, id="a cursor that leads in a circle"),
    ],
)
def test_every_page_is_listed(heavy, monkeypatch, pages):
    types = pytest.importorskip("mcp.types")

    async def list_tools(cursor):
        names, next_cursor = pages[cursor]
        tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in names]
        return types.ListToolsResult(tools=tools, next_cursor=next_cursor)

    @asynccontextmanager
    async def connected(server):
        yield SimpleNamespace(list_tools=list_tools)

    monkeypatch.setattr("hortus.mcp.discovery.connected", connected)
    assert [tool.name for tool in hortus.mcp.tools(command=["shop"])] == ["a", "b"]
