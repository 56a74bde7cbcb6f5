"""Turns on real processes, which are killed, and from the command line."""

import json
import random
import shutil
import time
from collections import Counter
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.processes import kill
from tests.support.scripted_model import Reply, ScriptedModel, require
from tests.support.waiting import wait_until

SCRIPT = '''
import sys
import time
from pathlib import Path

import hortus
from lake import harvest, lake

MODEL = {uri!r}


def note(file, line):
    with open(Path(__file__).with_name(file), "a") as notes:
        notes.write(line + "\\n")


@hortus.tool
def refund(turn: str) -> str:
    """Give money back."""
    note("refunds", turn)
    return "refunded"


@hortus.tool(approval=True)
def drain() -> str:
    note("refunds", "drained")
    return "drained"


{policy}

if __name__ == "__main__":
    spec = lake(policy, agents={agents}, ticks={ticks}, tools=[refund, drain])
    hortus.run(spec, name="demo", progress=False, limits=hortus.Limits({limits}))
'''
ASKING = """
async def policy(observation, turn: hortus.Turn):
    me, said = f"{observation.actor_id}/{observation.tick}", ""
    for number in range(5):
        said = await turn.ask(MODEL, f"{me} {number} {said}")
        if number == 2:
            await turn.tool(refund)(me)
    return harvest(0, said)
"""
PYDANTIC_AI = """
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


def look() -> str:
    return "calm"


async def policy(observation, turn: hortus.Turn):
    provider = OpenAIProvider(base_url=MODEL.partition("api_base=")[2], api_key="none", http_client=turn.http_client())
    agent = Agent(OpenAIChatModel("scripted", provider=provider), tools=[look, turn.tool(refund)])
    return harvest(0, (await agent.run(f"{observation.actor_id}/{observation.tick}")).output)
"""


@pytest.fixture
def model(heavy):
    with closing(ScriptedModel()) as model:
        yield model


@pytest.fixture
def write(project, model):
    def write(policy, *, agents=1, ticks=1, limits=""):
        shutil.copy(Path(__file__).with_name("lake.py"), project.root)
        project.write(
            "town.py",
            SCRIPT.format(uri=model.uri(), policy=policy, agents=agents, ticks=ticks, limits=limits),
        )

    return write


def refunds(project):
    file = project.root / "refunds"
    return file.read_text().split() if file.exists() else []


def place_of(request):
    """The turn, and which of its five calls this is."""
    me, *rest = request.chat[0]["content"].split()
    return me, int(rest[0]) if rest else len(request.chat) // 2


@pytest.mark.parametrize("policy", [ASKING, PYDANTIC_AI], ids=["ask", "pydantic-ai"])
def test_kills_repeat_only_calls_in_flight_and_no_tool(project, model, write, policy):
    require(
        policy is ASKING or find_spec("pydantic_ai"), "It needs pydantic-ai: pip install '.[test-agents]'"
    )
    agents, ticks, chance, given = 50, 3, random.Random(0), []

    def answer(request):
        me, number = place_of(request)
        time.sleep(0.3 * random.random())
        given.append((me, number, text := f"reply-{random.getrandbits(64)}"))
        tool = ("refund", {"turn": me}) if number == 2 else ("look", {})
        return Reply(text, tool_calls=(tool,) if policy is PYDANTIC_AI and number < 4 else ())

    model.script(answer)
    write(policy, agents=agents, ticks=ticks)
    play, kills = project.start_python("town.py"), 0
    for victims in ["model", "executor", "model", "all", "server", "agent", "model", "all"]:
        goal = len(model.requests) + chance.randint(30, 80)
        wait_until(lambda: len(model.requests) >= goal or play.code is not None)  # noqa: B023
        if victims == "all":
            project.kill_everything()
        else:
            kill(*(project.server_pids() if victims == "server" else project.worker_pids(victims)))
        kills += victims in ("model", "all")
        if play.code is not None:
            play = resume_after_doubts(project)
    while play.wait() and project.summary("demo")["status"] != "finished":
        assert {hold["kind"] for hold in project.summary("demo")["waiting"]} == {"in_doubt"}
        play = resume_after_doubts(project)

    rows = [row for row in project.json("table demo steps") if row["kind"] != "tool"]
    assert len(rows) == 5 * agents * ticks and all(row["is_used"] for row in rows)
    assert (
        project.summary("demo")["tokens"]
        == sum(row["tokens_in"] + row["tokens_out"] for row in rows)
        == 120 * len(rows)
    )
    assert set(Counter(refunds(project)).values()) == {1} and len(refunds(project)) == agents * ticks
    # A turn never goes back to an earlier call, and a kill costs each agent at most the one call in flight.
    asked = list(map(place_of, model.requests))
    for me in {me for me, _ in asked}:
        numbers = [number for each, number in asked if each == me]
        assert numbers == sorted(numbers)
    assert len(rows) < len(asked) <= len(rows) + kills * agents


def resume_after_doubts(project):
    """As a person would, by looking at what the tool did."""
    for hold in project.summary("demo")["waiting"]:
        assert hold["code"] == "in_doubt", hold
        was_made = hold["arguments"]["turn"] in refunds(project)
        project.run("resolve", hold["id"], *(["--done", '--result="refunded"'] if was_made else ["--retry"]))
    return project.start("resume demo")


def test_a_cap_an_approval_and_a_timer_each_survive_a_restart_of_everything(project, model, write):
    model.script(lambda request: f"reply {len(model.requests)}")
    write(
        """
async def policy(observation, turn: hortus.Turn):
    said = [await turn.ask(MODEL, "One"), await turn.ask(MODEL, "Two"), await turn.tool(drain)()]
    await turn.sleep(12)
    note("woke", str(time.time()))
    return harvest(1, " ".join([*said, await turn.ask(MODEL, "Three")]))
""",
        limits="tokens=100",
    )
    project.python("town.py")
    assert (project.summary("demo")["pause_reason"], len(model.requests)) == ("budget", 1)
    project.kill_everything()

    (hold,) = project.json("resume demo limits.tokens=1000", code=3)["waiting"]
    project.kill_everything()
    project.run("approve", hold["id"])

    def steps():
        return project.json("trace", hold["request_id"])["steps"]

    began = time.time()
    project.start("resume demo")
    wait_until(lambda: steps()[-1]["kind"] != "tool", "the timer is set")
    project.kill_everything()
    project.run("resume demo")
    assert float((project.root / "woke").read_text().split()[0]) >= began + 12
    assert [step["kind"] for step in steps()] == ["ask", "ask", "tool", "sleep", "ask"]
    assert project.json("table demo decisions")[0]["reason"] == "reply 1 reply 2 drained reply 3"
    assert (len(model.requests), refunds(project)) == (3, ["drained"])

    text = project.run("trace", hold["request_id"]).stdout
    assert all(part in text for part in ("user: Two", "output: reply 2", "tool drain: ok", "100 tokens in"))


def test_an_archive_has_the_steps_the_notes_and_the_state(project, model, write):
    model.script(lambda request: f"reply {len(model.requests)}")
    write(
        """
def policy(observation, turn: hortus.SyncTurn):
    chat = turn.state.setdefault("chat", [])
    chat.append({"role": "user", "content": "A long question. " * 20 + turn.tool(refund)(str(observation.tick))})
    chat.append({"role": "assistant", "content": turn.ask(MODEL, chat)})
    turn.remember(chat[-1]["content"])
    return harvest(1, f"{len(chat)} {turn.recall('reply', k=1)}")
""",
        ticks=6,
    )
    project.python("town.py")
    project.run("export demo demo.hortus")
    project.run("import demo.hortus --run copy")

    def table(run, name):
        return [row | {"request_id": None} for row in project.json("table", run, name)]

    assert table("copy", "steps") == table("demo", "steps")
    assert len(json.loads(table("copy", "steps")[-1]["input"])) == 11
    project.run("resume copy --accept-code")
    project.run("fork copy --at-tick 5 --run other")
    assert table("other", "decisions")[-1]["reason"] == "12 ['reply 7']"


def test_a_blocked_event_loop_is_reported_with_its_line(project, write):
    write(
        """
async def policy(observation, turn: hortus.Turn):
    await turn.ask(MODEL, "One")
    time.sleep(60)  # Here.
""",
        limits="call_timeout_s=4",
    )
    project.python("town.py")
    line = 1 + (project.root / "town.py").read_text().partition("# Here.")[0].count("\n")
    summary = project.summary("demo")
    (hold,) = summary["waiting"]
    assert hold["code"] == "call_blocked" and f"town.py, line {line}" in hold["message"]


def test_a_person_plays_from_the_command_line(project):
    shown = project.run(
        "play navigation run=demo env.num_agents=1 env.max_ticks=2 policy_uri=human://", code=3
    )
    (hold,) = project.summary("demo")["waiting"]
    assert f"hortus answer {hold['id']} move dx=DX dy=DY" in shown.stderr
    assert "move" in [action["name"] for action in hold["actions"]] and hold["observation"]["view"]
    project.kill_everything()

    assert "dx" in project.run("answer", hold["id"], "move", "dx=left", "dy=0", code=2).stderr
    project.run("answer", hold["id"], "move", "dx=-1", "dy=0", "--reason", "West is best")
    (hold,) = project.json("resume demo", code=3)["waiting"]
    project.run("answer", hold["id"], "wait")
    project.run("resume demo")
    assert [(row["arguments"], row["reason"]) for row in project.json("table demo decisions")] == [
        ('{"dx":-1,"dy":0}', "West is best"),
        ("{}", ""),
    ]
