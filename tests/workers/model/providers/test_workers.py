"""Real workers. Each test shows several things, since starting them takes time."""

import json
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

import hortus
from tests.support.processes import kill
from tests.support.project import HORTUS
from tests.support.scripted_model import Failure, Reply, decision
from tests.support.waiting import wait_until
from tests.workers.model.providers.playing import CALL_TOKENS, CALL_USD, PRICES
from workers.model.providers.litellm_files import require_litellm


def start(project, uri, *words, agents, ticks):
    sizes = f"env.num_agents={agents} env.max_ticks={ticks}"
    return project.start(f"play navigation run=demo {sizes} --json", f"policy_uri={uri}", *words)


def opened(project):
    return hortus.open("demo", redis_url=project.env["HORTUS_REDIS_URL"])


def test_a_recorded_reply_is_never_requested_again_after_a_kill(project, server, model):
    """At the kill, tick 1 has a whole decision, an invalid reply whose repair is in flight, and a first call."""
    model.script(lambda request: "no" if request.seed in to_repair else decision())
    first, to_repair = [], set()

    def is_held(request):
        if request.turn[1] == 1 and request.turn not in first:
            first.append(request.turn)
            if len(first) == 2:
                to_repair.add(request.seed)
        return request.turn in first[2:] or len(request.chat) > 2

    model.hold(is_held)
    play = start(project, model.uri(**PRICES), agents=3, ticks=2)
    wait_until(lambda: len(model.requests) == 7, "the repair is in flight")
    wait_until(lambda: opened(project).tokens == 5 * CALL_TOKENS, "five replies are recorded")
    kill(play.pid, *project.worker_pids())
    model.release()

    summary = project.json("resume demo")
    asked = Counter((*request.turn, len(request.chat)) for request in model.requests)
    assert {call for call, count in asked.items() if count > 1} == {(*first[1], 4), (*first[2], 2)}
    assert (summary["status"], summary["cost_usd"]) == ("finished", pytest.approx(7 * CALL_USD))


def test_limits_are_counted_across_workers_and_restarts(project, server, openai):
    openai.hold()
    play = start(
        project,
        openai.uri(**PRICES),
        "limits.usd=0.9",
        "limits.concurrency=3",
        "--workers=2",
        agents=8,
        ticks=2,
    )
    openai.wait_for_in_flight(3)
    openai.release()
    paused = play.wait(3).json
    assert [hold["kind"] for hold in paused["waiting"]] == ["budget"]
    assert 0.9 <= paused["cost_usd"] < 0.9 + 3 * CALL_USD
    assert paused["cost_usd"] == pytest.approx(len(openai.requests) * CALL_USD)

    assert project.json("resume demo", code=3)["cost_usd"] == paused["cost_usd"]
    resumed = project.run("resume demo limits.usd=10 --json")
    assert (resumed.json["status"], resumed.json["cost_usd"]) == ("finished", pytest.approx(16 * CALL_USD))
    assert (len(openai.requests), openai.most_in_flight) == (16, 3)
    assert f"{paused['tokens']:,} tokens, ${paused['cost_usd']:.4f}" in resumed.stderr


def test_a_rate_is_counted_across_workers_and_restarts(project, server, openai):
    """One call an hour: the first is made at once, and no other."""
    play = start(project, openai.uri(), "limits.rate_per_minute=0.0167", "--workers=2", agents=4, ticks=1)
    wait_until(lambda: openai.requests and opened(project).tokens, "the first reply is recorded")
    project.run("pause demo")
    play.wait(3)
    resumed = project.start("resume demo --json")
    wait_until(lambda: len(project.json("status")["workers"]) >= 3, "the workers serve")
    project.run("pause demo")
    assert (resumed.wait(3).json["tokens"], len(openai.requests)) == (CALL_TOKENS, 1)
    assert project.json("resume demo limits.rate_per_minute=6000")["status"] == "finished"


def test_one_worker_has_200_calls_in_flight_and_only_it_imports_litellm_if_any_does(project, model):
    model.hold()
    play = start(project, model.uri(**PRICES), "limits.usd=1000", agents=200, ticks=1)
    model.wait_for_in_flight(200)
    # LiteLLM imports tiktoken, a shared library, which shows in the map of a process.
    loaders = [
        each.role for each in project.processes() if "tiktoken" in Path(f"/proc/{each.pid}/maps").read_text()
    ]
    assert loaders == ["model"] * (model.dialect == "litellm")
    model.release()
    assert play.wait(0).json["decisions"] == len(model.requests) == 200


def test_more_agents_than_the_limit_on_open_files_all_get_a_connection(project, openai):
    line = "ulimit -n 400; exec $0 play navigation env.num_agents=600 env.max_ticks=1 --json policy_uri=$1"
    played = project.spawn("sh", "-c", line, HORTUS, openai.uri()).wait(0).json
    assert played["decisions"] == len(openai.requests) == 600


def test_a_refusal_is_shown_with_the_command_that_lets_its_agent_pass(project, openai):
    openai.script(Reply(message={"refusal": "I would rather not."}), decision())
    held = start(project, openai.uri(), agents=1, ticks=2).wait(3)
    command = f"resolve {held.json['waiting'][0]['id']} --failed"
    assert "I would rather not." in held.stderr and f"hortus {command}" in held.stderr
    project.run(command)
    assert (project.json("resume demo")["status"], len(openai.requests)) == ("finished", 2)


def test_a_slow_import_is_neither_a_timeout_nor_a_blocked_call(project, litellm):
    """This import outlasts every limit, and what is reported is how it ends."""
    slow = project.write(
        "slow/litellm/__init__.py", "import time; time.sleep(4); raise ImportError('at last')"
    )
    for name in ("types", "llms"):  # The command reads its list of providers there.
        (slow.parent / name).symlink_to(require_litellm() / name)
    project.env["PYTHONPATH"] = str(slow.parent.parent)
    play = start(
        project, litellm.uri(), "limits.call_timeout_s=0.2", "limits.outage_s=0.1", agents=1, ticks=1
    )
    (hold,) = play.wait(3).json["waiting"]
    assert (hold["kind"], hold["code"]) == ("model", "missing_extra")
    assert "at last" in hold["message"]


def everything_in(client):
    readers = {
        b"string": lambda key: [client.get(key)],
        b"hash": lambda key: [part for pair in client.hgetall(key).items() for part in pair],
        b"list": lambda key: client.lrange(key, 0, -1),
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": lambda key: [part for _, fields in client.xrange(key) for part in fields.values()],
        b"none": lambda key: [],
    }
    for key in client.scan_iter():
        for blob in readers[client.type(key)](key):
            yield blob
            with suppress(zlib.error):
                yield zlib.decompress(blob)


def test_neither_an_echoed_key_nor_an_escape_code_gets_out(project, server, model):
    key, escapes = "plain0words0with0no0prefix", "\x1b]0;title\x07\x1b[2J\x9b2J"
    project.env |= {model.key_variable: key, "LITELLM_LOG": "DEBUG"}
    words = f"Echo: {key} {escapes}"
    model.script(
        Failure(500, words),
        words,
        *[json.dumps({"action": "move", "arguments": {words: 1}, "reason": words})] * 2,
        Failure(403, words),
    )
    project.run(
        "play navigation run=demo env.num_agents=1 env.max_ticks=2", f"policy_uri={model.uri()}", code=3
    )
    assert model.requests[0].key == key
    request_id = next(opened(project).table("decisions"))["request_id"]
    assert "Echo: [redacted]" in project.run("trace", request_id).stdout
    for line in ("status", "events demo", "table demo decisions", f"trace {request_id} --json"):
        project.run(line)

    printed = "".join(command.stdout + command.stderr for command in project.commands)
    assert not any(bad in printed for bad in (key, "\x1b", "\x07", "\x9b"))
    stored = b"".join(everything_in(server.client))
    assert b'"reply":"Echo: [redacted]' in stored
    files = [file for folder in (project.root, server.folder) for file in folder.rglob("*") if file.is_file()]
    assert not any(key.encode() in data for data in (stored, *map(Path.read_bytes, files)))


def test_the_market_example_runs_as_written(project, server, ollama):
    """It would make 100,000 calls, so a person pauses it in its second tick."""
    project.write("market.py", Path(__file__).with_name("market.py.txt").read_text())
    project.env["OLLAMA_HOST"] = f"127.0.0.1:{ollama.port}"
    ollama.script(decision("news", topic="Wheat"), decision("buy", shares=1))
    ollama.hold(lambda request: request.turn[1] == 1)
    script = project.start_python("market.py")
    for count in (1, 208):
        wait_until(lambda count=count: len(ollama.requests) >= count, f"{count} calls have been made")
    pause = project.start("pause m1")
    wait_until(lambda: project.summary("m1")["status"] == "paused", "the run is paused")
    ollama.release()
    pause.wait(0)
    assert "Name: cost_usd" in script.wait(0).stdout
    assert (ollama.requests[0].body["model"], ollama.most_in_flight) == ("qwen3", 8)
    project.python("-c", "import market; market.test_buying_raises_the_price()")


def test_a_sim_that_spends_its_budget_has_one_hold_and_a_larger_budget_goes_on(project, openai):
    sim = "sim navigation builder=env run=set episodes=3 env.num_agents=1 max_ticks=2 at_once=1"
    paused = project.json(sim, f"policy_uris={openai.uri(**PRICES)}", f"limits.usd={CALL_USD / 2}", code=3)
    for waiting in (paused["waiting"], project.json("status")["waiting"]):
        assert [(hold["run"], hold["kind"], hold["code"]) for hold in waiting] == [
            ("set", "budget", "usd_spent")
        ]
    assert (paused["pause_reason"], len(openai.requests)) == ("budget", 1)

    resumed = project.json("resume set limits.usd=100")
    assert (resumed["status"], resumed["waiting"], len(openai.requests)) == ("finished", [], 6)
