"""What is refused before any server is asked. None of this needs the extra."""

import sys
from types import SimpleNamespace

import pytest

import hortus


@pytest.fixture(autouse=True)
def no_server_is_asked(monkeypatch):
    monkeypatch.setitem(sys.modules, "hortus.mcp.discovery", SimpleNamespace(list_tools=lambda server: {}))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"command": ["shop"], "url": "http://shop.invalid"},
        {"command": "shop --open"},
        {"command": ["shop"], "only": "price"},
        {"command": ["shop"], "env": {"REGION": "hunter2"}},
        {"command": ["shop"], "env": ["REGION=hunter2"]},
        {"command": ["shop"], "effect": "twice"},
        {"command": ["shop"], "token_env": "TOKEN"},
        {"url": "shop.invalid/mcp"},
        {"url": "http://shop.invalid", "token_env": "ghp_hunter2"},
    ],
    ids=str,
)
def test_wrong_options_are_refused_without_quoting_what_may_be_a_key(options):
    with pytest.raises(hortus.InvalidInput) as refusal:
        hortus.mcp.tools(**options)
    assert refusal.value.code == "invalid_tool"
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "options",
    [
        {"url": "https://ann:hunter2@shop.invalid/mcp"},
        {"url": "https://hunter2@shop.invalid/mcp"},
        {"url": "https://shop.invalid/mcp?x=1&api%5Fkey=hunter2"},
        {"url": "https://shop.invalid/hunter2-hunter2/mcp"},
        {"command": ["shop", "--token", "hunter2"]},
        {"command": ["shop", "--api-key=hunter2"]},
        {"command": ["shop", "postgres://ann:hunter2@shop.invalid"]},
    ],
    ids=str,
)
def test_a_key_in_the_url_or_the_command_is_refused(options, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    with pytest.raises(hortus.InvalidInput) as refusal:
        hortus.mcp.tools(**options)
    assert refusal.value.code == "secret_in_uri"
    assert "hunter2" not in str(refusal.value)


def test_without_the_extra_mcp_says_what_to_install_and_other_tools_work(project):
    project.write(
        "script.py",
        """
        import sys

        sys.modules.update(mcp=None, jsonschema=None, httpx2=None)
        import hortus

        def ping():
            return "pong"

        ann = hortus.Agent("ann", hortus.FakeModel([hortus.Decision(action="ping")]), tools=[ping])
        print(hortus.testing.run(hortus.RunSpec(agents=[ann], max_ticks=1)).status)
        try:
            hortus.mcp.tools(command=["shop"])
        except hortus.InvalidInput as error:
            print(error.code, error)
        """,
    )
    printed = project.python("script.py").stdout
    assert printed.startswith("finished\nmissing_extra")
    assert "pip install 'hortus[mcp]'" in printed
