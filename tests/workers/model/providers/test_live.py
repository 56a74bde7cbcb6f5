"""A real model on a real Ollama, which `.ci/setup.d/20-ollama.sh` starts. Its choices are poor: only shapes count."""

import json
import os

import msgspec
import pytest

import hortus
from hortus.policies import resolve
from tests.support.scripted_model import require
from tests.workers.model.providers.playing import first_trace, only_hold, play


@pytest.fixture(params=["ollama", "openai"])
def named(request, no_keys_or_hosts, monkeypatch, heavy):
    """Gives the URI of a model of that Ollama, in its own dialect or in OpenAI's."""
    host = os.environ.get("TEST_OLLAMA_HOST")
    reason = "It needs an Ollama: set TEST_OLLAMA_HOST, TEST_OLLAMA_MODEL and TEST_OLLAMA_EMBEDDER, or use .ci/run."
    require(host and os.environ.get("TEST_OLLAMA_MODEL") and os.environ.get("TEST_OLLAMA_EMBEDDER"), reason)
    monkeypatch.setenv("OLLAMA_HOST", host)
    address = f"&api_base={resolve('ollama://any').address}/v1" if request.param == "openai" else ""
    return lambda name: f"{request.param}://{name}?max_tokens=300{address}"


@pytest.fixture
def uri(named):
    return named(os.environ["TEST_OLLAMA_MODEL"])


class Spot(msgspec.Struct):
    near: bool
    beyond: "Spot | None" = None


@hortus.tool(effect="pure")
def survey(spot: Spot, depths: tuple[int, float], labels: dict[str, int] | None = None) -> str:
    """Look at a spot."""
    return "Dry"


def test_a_real_model_plays_the_garden(uri, project):
    play = project.start(
        "play navigation run=live env.num_agents=2 env.max_ticks=2 --json",
        f"policy_uri={uri}",
        "limits.call_timeout_s=400",
    )
    play.process.wait()  # On a busy machine, for longer than other commands may take.
    assert (play.wait(0).json["status"], play.json["decisions"], play.json["cost_usd"]) == ("finished", 4, 0)
    rows = [
        json.loads(line) for line in project.run("table live decisions --format jsonl").stdout.splitlines()
    ]
    assert all(row["tokens_in"] > 100 and row["tokens_out"] > 0 for row in rows)
    assert {row["status"] for row in rows} & {"ok", "rejected"}
    if uri.startswith("ollama"):  # OpenAI's dialect cannot tie the arguments to their action.
        assert "invalid_arguments" not in {row["code"] for row in rows}


def test_ollamas_grammar_takes_the_schema_of_nested_arguments(uri):
    """With the format fixed, a schema that it cannot take is an error."""
    run = play(f"{uri}&response_format=json_schema", tools=[survey], messages=False, memory=0)
    attempts = first_trace(run).attempts
    codes = {None, "cut_off", *([] if uri.startswith("ollama") else ["invalid_arguments"])}
    assert all(each.code in codes and each.reply.startswith("{") for each in attempts), attempts


def test_a_prompt_that_is_too_long_is_reported(uri):
    """In OpenAI's dialect Ollama cannot be told not to cut it."""
    one_call = hortus.Limits(call_timeout_s=550, tokens=1)
    run = play(uri, instructions="Find water. " * 20_000, limits=one_call)
    if uri.startswith("ollama"):
        assert only_hold(run).code == "prompt_too_long"
    else:
        assert "cut the prompt" in run.summary().warnings[0]


def test_a_model_that_was_not_pulled_is_reported(named):
    assert only_hold(play(named("never-pulled"))).code == "unknown_model"


def test_recall_by_meaning_finds_a_note_that_shares_no_word_with_the_query(named):
    notes = ["Bread costs two coins", "Our lake has almost no trout left", "The mayor visits on Tuesday"]
    model, found = named(os.environ["TEST_OLLAMA_EMBEDDER"]), []

    async def policy(observation, turn: hortus.Turn):
        for note in notes:
            turn.remember(note)
        for query in ("overfishing", "price for a loaf"):
            found.extend(await turn.recall(query, k=1, model=model))
        return hortus.Decision(action="wait")

    run = play(policy, limits=hortus.Limits(call_timeout_s=400))
    assert (found, run.status) == ([notes[1], notes[0]], "finished") and run.tokens
