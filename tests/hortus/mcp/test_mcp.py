"""The tools of a real MCP server, over its standard streams and over HTTP on loopback."""

import asyncio
import os
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from msgspec.structs import replace

import hortus
from contracts.tools import Terms
from tests.support.processes import is_alive, kill
from tests.support.waiting import wait_until
from tests.workers.executor.kit import agent, attempts, call, play, play_one, result, results

pytestmark = pytest.mark.skipif(
    not find_spec("mcp") and not os.environ.get("CI"), reason="It needs the extra: pip install 'hortus[mcp]'"
)

TOKEN = "open-sesame-1234"
IMPATIENT = hortus.Limits(outage_s=0.1)


class Shop:
    """Listing takes a server's start, so the tools are listed once, and then pointed at each test's server."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, str(Path(__file__).with_name("shop.py")), str(folder)]

    def noted(self, name):
        file = self.folder / name
        return file.read_text().split() if file.exists() else []

    def pids(self):
        return list(map(int, self.noted("starts")))

    def wait_until_gone(self):
        wait_until(lambda: not any(map(is_alive, self.pids())), "the servers have ended")


@pytest.fixture
def shop(project):
    shop = Shop(project.root)
    yield shop
    shop.wait_until_gone()


@pytest.fixture(scope="module")
def listed(tmp_path_factory, heavy):
    async def where_a_loop_is_running():
        return hortus.mcp.tools(command=Shop(tmp_path_factory.mktemp("shop")).command)

    return {tool.name: tool for tool in asyncio.run(where_a_loop_is_running())}


@pytest.fixture
def over_stdio(shop, listed):
    def tool(name, *, env=(), **terms):
        server = replace(listed[name].server, command=tuple(shop.command), env=env)
        return replace(listed[name], server=server, terms=Terms(**terms))

    return tool


class Site:
    """The shop over HTTP. The port stays this test's own while no server listens on it."""

    def __init__(self, project):
        self._project, self.shop = project, Shop(project.root)
        self.port = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.port.getsockname()[1]}/mcp"

    def start(self):
        number = self.port.fileno()
        self.server = self._project.spawn(
            *self.shop.command, str(number), env={"SHOP_PASS": TOKEN}, pass_fds=[number]
        )

    def tools(self, *only, **terms):
        return hortus.mcp.tools(url=self.url, token_env="SHOP_PASS", only=only, **terms)


@pytest.fixture
def site(project, monkeypatch):
    monkeypatch.setenv("SHOP_PASS", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = Site(project)
    with site.port:
        site.start()
        yield site


def test_tools_come_with_their_servers_schemas_and_are_once_by_default(listed):
    assert list(listed) == ["crash", "hang", "meet", "price", "variable"]
    price = listed["price"]
    assert (price.schema.description, price.terms.effect) == ("What some items cost.", "once")
    assert price.schema.parameters["required"] == ["item", "count"]


def test_a_runs_calls_go_side_by_side_to_one_child_which_gets_only_the_named_variables(
    shop, over_stdio, monkeypatch
):
    monkeypatch.setenv("SHOP_REGION", "north")
    monkeypatch.setenv("OTHER", "private")
    tools = [over_stdio(name, env=("SHOP_REGION",)) for name in ("meet", "price", "variable")]
    calls = {
        "first": call("meet"),
        "second": call("meet"),
        "price": call("price", item="tea", count=2),
        "named": call("variable", name="SHOP_REGION"),
        "other": call("variable", name="OTHER"),
        "error": call("variable", name="SHOP_REGION", fail=True),
    }
    seen = results(play(*(agent(name, tools, decision) for name, decision in calls.items())))
    (pid,) = shop.pids()
    assert seen["first"].value == seen["second"].value == {"result": pid}
    assert (seen["price"].value, shop.noted("calls")) == ({"tea": 6}, [seen["price"].request_id])
    assert (seen["named"].value, seen["other"].value) == ("north", "unset")
    assert seen["error"].status == "failed"
    assert "Refused north" in seen["error"].detail


def test_wrong_arguments_denials_and_fakes_start_no_server(shop, over_stdio):
    price = over_stdio("price", approval=True)
    wrong = result(play_one(price, item="tea", count="two"))
    assert (wrong.status, wrong.code) == ("rejected", "invalid_arguments")
    assert "$.count" in wrong.detail

    ann = agent("ann", [price], call("price", item="tea", count=2))
    denied, faked = play(ann), play(ann, tools={price: lambda item, count: count})
    denied.deny(denied.waiting[0].id)
    faked.approve(faked.waiting[0].id)
    assert (result(denied.resume()).code, result(faked.resume()).value, shop.pids()) == ("denied", 2, [])


def test_a_child_that_dies_in_mid_call_leaves_a_once_call_in_doubt(shop, over_stdio):
    run = play_one(over_stdio("crash"))
    (hold,) = run.waiting
    assert (hold.kind, hold.error_class, shop.noted("calls")) == ("in_doubt", "network_failure", ["crash"])
    assert attempts(run, hold.request_id) == ["started", "tool_cut_off"]


def test_a_pure_call_is_made_again_to_a_new_child(shop, over_stdio):
    assert result(play_one(over_stdio("crash", effect="pure"))).value == {"result": "survived"}
    assert len(shop.pids()) == 2


def test_a_child_that_died_between_calls_leaves_nothing_in_doubt(shop, over_stdio):
    def kill_the_shop():
        kill(*shop.pids())

    ask = call("price", item="tea", count=1)
    run = play(agent("ann", [over_stdio("price"), kill_the_shop], ask, call("kill_the_shop"), ask), ticks=3)
    assert (result(run).value, len(shop.noted("calls")), len(shop.pids())) == ({"tea": 3}, 2, 2)


def test_a_server_that_does_not_start_holds_the_run_and_costs_no_turn(shop, over_stdio):
    (shop.folder / "closed").touch()
    with pytest.warns(match="The shop is closed"):
        run = play(agent("ann", [over_stdio("price")], call("price", item="tea", count=1)), limits=IMPATIENT)
    (hold,) = run.waiting
    assert (hold.kind, hold.code, run.decisions) == ("dead_letter", "tool_unreachable", 0)
    (shop.folder / "closed").unlink()
    assert (result(run.resume()).value, len(shop.noted("calls"))) == ({"tea": 3}, 1)


def test_a_command_that_does_not_exist_is_named(listed):
    with pytest.raises(hortus.InvalidInput, match=r"(?s)cannot be reached.*no-such-server.*not found"):
        hortus.mcp.tools(command=["no-such-server"])


def test_over_http_the_token_is_sent_and_never_stored(site, monkeypatch):
    tools = site.tools("variable", "meet", prefix="shop_", effect="pure")
    calls = {
        "first": call("shop_meet"),
        "second": call("shop_meet"),
        "echo": call("shop_variable", name="SHOP_PASS"),
        "error": call("shop_variable", name="SHOP_PASS", fail=True),
    }
    seen = results(play(*(agent(name, tools, decision) for name, decision in calls.items())))
    assert seen["first"].value == seen["second"].value == {"result": site.server.pid}
    assert seen["echo"].value == "[redacted]"
    assert "Refused [redacted]" in seen["error"].detail
    assert TOKEN not in repr(tools)

    with pytest.raises(hortus.InvalidInput, match="Did you mean price"):
        site.tools("prize")
    monkeypatch.setenv("SHOP_PASS", "another-token")
    with pytest.raises(hortus.InvalidInput, match="HTTP 401"):
        site.tools("price")
    monkeypatch.delenv("SHOP_PASS")
    with pytest.raises(hortus.InvalidInput, match="SHOP_PASS is not set"):
        site.tools("price")


def test_over_http_a_lost_connection_is_in_doubt_and_a_silent_server_is_not(site):
    (crash,) = site.tools("crash")
    assert play_one(crash).pause_reason == "in_doubt"

    with pytest.warns(match="no sign of life"):
        run = play(agent("ann", [replace(crash, terms=Terms(timeout=3))], call("crash")), limits=IMPATIENT)
    assert [hold.code for hold in run.waiting] == ["tool_unreachable"]
    site.start()
    assert result(run.resume(limits=hortus.Limits())).value == {"result": "survived"}
    assert len(site.shop.noted("calls")) == 2


def test_workers_that_import_a_script_list_nothing_and_a_killed_one_takes_its_child_along(project, shop):
    project.write(
        "script.py",
        f"""
        import hortus

        hang, unused = hortus.mcp.tools(command={shop.command}, only=["hang", "price"])


        class Caller:
            async def decide(self, observation):
                return hortus.Decision(action=hang.name)


        spec = hortus.RunSpec(agents=[hortus.Agent("ann", Caller, tools=[hang])], max_ticks=1)
        print(hortus.run(spec, name="shopping").pause_reason)
        """,
    )
    script = project.start_python("script.py")
    wait_until(lambda: shop.noted("calls") or script.code is not None, "the call is under way")
    kill(*project.worker_pids("executor"))
    assert script.wait(0).stdout == "in_doubt\n"
    assert (len(shop.pids()), shop.noted("calls")) == (2, ["hang"])
