"""Agents that are written with other libraries, against a provider on loopback."""

import json
import os
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

import hortus
from tests.support.scripted_model import Failure, require_agent_libraries
from tests.workers.model.turns.brought.shared import CALLS, buy_permit, fish_price
from tests.workers.model.turns.lake import only_hold, play, resumed, steps
from tests.workers.model.turns.sdks import KEY, TOKENS, next_move, provider_on_loopback

HERE = Path(__file__).parent
LIBRARIES = {
    "openai": ["openai"],
    "anthropic": ["anthropic"],
    "pydantic_ai": ["pydantic_ai", "openai", "anthropic"],
    "agents": ["agents"],
    "langgraph": ["langgraph", "langchain_openai"],
    "concordia": ["concordia", "openai"],
}
AGENTS = [
    *(f"{library}.policy" for library in LIBRARIES),
    *("pydantic_ai.streaming", "pydantic_ai.blocking", "agents.streaming", "langgraph.blocking"),
]
with_tools = pytest.mark.parametrize("brought", [it for it in AGENTS if "concordia" not in it], indirect=True)


@pytest.fixture(autouse=True)
def provider(heavy):
    CALLS.clear()
    with provider_on_loopback() as model:
        yield model


@pytest.fixture(params=AGENTS)
def brought(request, provider):
    library, name = request.param.split(".")
    require_agent_libraries(*LIBRARIES[library])
    return getattr(import_module(f"tests.workers.model.turns.brought.with_{library}"), name)


def assert_each_was_bought_once_and_counted(run, provider):
    assert (run.status, run.waiting, run.summary().warnings) == ("finished", [], ())
    sent = [json.dumps(request.body, sort_keys=True) for request in provider.requests]
    recorded = [json.loads(given) for kind, given in steps(run, "kind", "input") if kind == "http"]
    assert sorted(json.dumps(body, sort_keys=True) for body in recorded) == sorted(sent)
    assert all(steps(run, "is_used"))
    assert run.tokens == TOKENS * len(sent) and run.cost_usd > 0


def test_its_requests_are_recorded_and_counted(brought, provider):
    run = play(brought, tools=[fish_price], agents=2, ticks=2, deliveries=2)
    assert_each_was_bought_once_and_counted(run, provider)
    assert run.state.fish == 100 - 4 * 3 and len(provider.requests) >= 8


def test_a_cap_stops_it_in_mid_turn_and_a_resume_buys_nothing_again(brought, provider):
    run = play(brought, tools=[fish_price], limits=hortus.Limits(usd=1e-9, concurrency=1))
    assert (only_hold(run).kind, len(provider.requests), run.tokens) == ("budget", 1, TOKENS)
    assert_each_was_bought_once_and_counted(resumed(run, limits=hortus.Limits(usd=1)), provider)
    assert run.state.fish == 97 and len(CALLS) <= 1


@with_tools
def test_its_tool_waits_for_approval_in_mid_turn(brought, provider):
    hold = only_hold(run := play(brought, tools=[buy_permit]))
    assert (hold.kind, hold.arguments, CALLS) == ("approval", {"market": "north"}, [])
    assert len(provider.requests) == 1
    run.approve(hold.id)
    assert_each_was_bought_once_and_counted(resumed(run), provider)
    assert (steps(run, "kind"), CALLS) == (["http", "tool", "http"], ["north"])
    assert '"1005"' in json.dumps(provider.requests[1].body)


@with_tools
def test_a_tool_that_is_denied_is_held_or_the_model_is_told(brought, provider):
    run = play(brought, tools=[buy_permit])
    run.deny(only_hold(run).id)
    if resumed(run).waiting:
        assert (only_hold(run).code, len(provider.requests)) == ("tool_step_failed", 1)
    else:
        assert_each_was_bought_once_and_counted(run, provider)
    assert CALLS == []


def test_a_bad_key_holds_the_run_whatever_the_library_makes_of_it(brought, provider):
    provider.script(Failure(401))
    hold = only_hold(run := play(brought, tools=[fish_price], limits=hortus.Limits(concurrency=1)))
    assert (hold.kind, hold.code, len(provider.requests)) == ("model", "bad_credentials", 1)
    provider.script(lambda request: next_move(request.body))
    assert resumed(run).state.fish == 97


def test_the_kit_answers_it_with_no_server(brought, provider):
    def answer(request):
        said = next_move(request.body)
        return hortus.Decision(action=said.tool, arguments=json.loads(said.text)) if said.tool else said.text

    run = play(brought, answer, tools=[fish_price])
    assert (run.waiting, run.state.fish, run.summary().warnings, provider.requests) == ([], 97, (), [])
    assert run.tokens > 0 and ([] if "concordia" in brought.__module__ else ["north"]) == CALLS


SCRIPT = """
import hortus
from brought.shared import buy_permit
from brought.with_{library} import policy
from lake import lake

run = hortus.run(lake(policy, agents=2, tools=[buy_permit]), name="lake", limits=hortus.Limits(tokens=1))
while run.waiting:
    for hold in run.waiting:
        assert hold.kind in ("approval", "budget"), hold
        if hold.kind == "approval":
            run.approve(hold.id)
    run.resume(limits=hortus.Limits())
print(run.status, run.state.fish, run.tokens, run.summary().warnings)
"""


@pytest.mark.parametrize("library", LIBRARIES)
def test_real_workers_play_it_from_a_script_and_store_no_key(library, provider, project):
    require_agent_libraries(*LIBRARIES[library])
    assert project.env["OPENAI_BASE_URL"] == os.environ["OPENAI_BASE_URL"] == f"{provider.url}/v1"
    for name in ("lake.py", "brought/shared.py", f"brought/with_{library}.py"):
        project.write(name, (HERE / name).read_text())
    project.write("main.py", SCRIPT.format(library=library))
    printed, sent = project.python("main.py").stdout, [json.dumps(it.body) for it in provider.requests]
    assert printed == f"finished 94 {TOKENS * len(sent)} ()\n"
    assert len(set(sent)) == len(sent) >= 4
    assert all(KEY in str(request.headers) for request in provider.requests)

    project.run("export lake lake.hortus")
    with zipfile.ZipFile(project.root / "lake.hortus") as archive:
        stored = b"".join(map(archive.read, archive.namelist())).decode()
    table = project.run("table lake steps").stdout
    assert all("How many tons" in text and KEY not in text for text in (stored, table))
