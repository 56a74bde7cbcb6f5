"""What goes over the wire, and how replies are repaired and counted."""

import pytest

from hortus import Limits
from tests.support.scripted_model import Failure, Reply, decision
from tests.workers.model.providers.playing import CALL_TOKENS, CALL_USD, PRICES, first_trace, only_hold, play

MOVE = decision("move", dx=1, dy=0)


def test_equal_runs_make_equal_requests_and_each_call_has_a_seed_from_the_runs(model):
    digests = [play(model.uri(), ticks=2, seed=seed).digest for seed in (1, 1, 2)]
    bodies = [request.body for request in model.requests]
    assert (digests[0], bodies[:2]) == (digests[1], bodies[2:4])
    assert len({request.seed for request in model.requests}) == 4


def test_options_reach_openai(openai):
    play(openai.uri(temperature=0.25, max_tokens=99))
    (request,) = openai.requests
    assert (request.body["model"], request.body["temperature"], request.body["max_tokens"]) == (
        "scripted",
        0.25,
        99,
    )
    assert request.schema["properties"]["action"]["enum"] == [
        "move",
        "drink",
        "send_message",
        "remember",
        "wait",
    ]


def test_options_reach_ollama_which_is_told_not_to_cut_the_prompt(ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{ollama.port}")
    play("ollama://team/small:1b?temperature=0&max_tokens=99&num_ctx=8192&think=false&keep_alive=1h")
    (request,) = ollama.requests
    assert request.body["options"] == {
        "temperature": 0,
        "num_predict": 99,
        "num_ctx": 8192,
        "seed": request.seed,
    }
    wanted = {"model": "team/small:1b", "think": False, "keep_alive": "1h", "truncate": False, "shift": False}
    assert wanted.items() <= request.body.items()


@pytest.mark.parametrize(
    ("taken", "asked"),
    [
        ("json_object", ["json_schema", "json_object", "json_object"]),
        (None, ["json_schema", "json_object", None, None]),
    ],
)
def test_a_provider_that_refuses_a_format_is_asked_for_a_looser_one_from_then_on(openai, taken, asked):
    def form(request):
        return request.body.get("response_format", {}).get("type")

    openai.script(
        lambda request: MOVE if form(request) == taken else Failure(400, "Unknown response_format.")
    )
    assert play(openai.uri(), ticks=2).status == "finished"
    assert list(map(form, openai.requests)) == asked


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n```json\n{MOVE}\n```",
        f"<think>Or {decision()}?</think>{MOVE}",
        Reply(reasoning=MOVE),
        Reply(tool_calls=[("move", {"dx": 1, "dy": 0})]),
    ],
    ids=["fenced", "thinking", "reasoning", "tool call"],
)
def test_an_unambiguous_reply_needs_no_repair(model, reply):
    model.script(reply)
    trace = first_trace(play(model.uri()))
    assert (trace.decision.action, trace.decision.arguments) == ("move", {"dx": 1, "dy": 0})
    assert len(model.requests) == 1


def test_a_model_is_shown_its_mistakes_and_the_trace_has_each_attempt_with_its_cost(model):
    model.script(Reply(MOVE[:30], is_cut_off=True), "", MOVE)
    run = play(model.uri(**PRICES))
    attempts = first_trace(run).attempts
    assert [(each.code, each.reply) for each in attempts] == [
        ("cut_off", MOVE[:30]),
        ("blank_reply", "(blank)"),
        (None, MOVE),
    ]
    for attempt, request in zip(attempts, model.requests, strict=True):
        assert attempt.prompt == [{"role": each["role"], "content": each["content"]} for each in request.chat]
        assert (attempt.tokens_in, attempt.tokens_out, attempt.cost_usd) == (100, 20, pytest.approx(CALL_USD))
    assert model.requests[1].chat[2]["content"] == MOVE[:30]
    assert "cut off" in model.requests[1].chat[3]["content"]
    assert (run.tokens, run.cost_usd) == (3 * CALL_TOKENS, pytest.approx(3 * CALL_USD))


@pytest.mark.parametrize(
    "reply",
    [decision("remember", text="\ud800"), "\ud800", decision("move", dx=float("nan")), "[" * 2_000_000],
    ids=["escaped surrogate", "surrogate", "NaN", "huge"],
)
def test_a_reply_that_cannot_be_stored_is_repaired(model, reply):
    model.script(reply, MOVE)
    assert [each.outcome for each in first_trace(play(model.uri())).attempts] == ["invalid_input", "ok"]


def test_the_deepest_arguments_that_are_read_can_be_logged(openai):
    for depth in range(60, 66):
        openai.script(decision("move", dx="X", dy=0).replace('"X"', "[" * depth + "]" * depth), MOVE)
        assert play(openai.uri(), ticks=2).status == "finished", depth


def test_wrong_arguments_are_repaired_like_broken_json(model):
    model.script(decision("move", dx=5, dy=0), MOVE)
    trace = first_trace(play(model.uri()))
    assert ([each.code for each in trace.attempts], trace.decision.arguments["dx"]) == (
        ["invalid_arguments", None],
        1,
    )
    assert "do not fit move. dx: 5 is not one of" in model.requests[1].chat[3]["content"]


def test_arguments_that_stay_wrong_are_a_rejection_that_the_agent_sees(model):
    model.script(decision("move", dx=5, dy=0))
    assert first_trace(play(model.uri(), ticks=2)).tool_result.code == "invalid_arguments"
    assert "invalid_arguments" in model.requests[3].chat[1]["content"]


def test_an_agent_passes_after_three_invalid_replies(model):
    model.script("no", "no", "no", MOVE)
    run = play(model.uri(), ticks=2)
    trace = first_trace(run)
    assert (run.status, trace.tool_result.status, len(trace.attempts)) == ("finished", "passed", 3)
    assert len(model.requests) == 4


def test_a_run_of_invalid_replies_is_held_early_and_can_go_on(model):
    model.script("no")
    run = play(model.uri(), agents=5, ticks=4)
    assert (only_hold(run).kind, only_hold(run).code, run.ticks) == ("model", "invalid_replies", 2)
    model.script(MOVE)
    assert run.resume().status == "finished"


def test_a_short_run_of_invalid_replies_never_ends_as_a_success(model):
    model.script("no")
    run = play(model.uri())
    assert only_hold(run).code == "invalid_replies"
    assert run.resume().status == "failed"


def test_a_listed_model_costs_its_listed_price(openai):
    assert play(openai.uri("gpt-4o-mini")).cost_usd == pytest.approx(100 * 1.5e-7 + 20 * 6e-7)


def test_a_server_that_tells_no_usage_still_reaches_a_limit(model):
    model.script(Reply(MOVE, tokens_in=None))
    assert only_hold(play(model.uri(), ticks=5, limits=Limits(tokens=100))).code == "tokens_spent"


def test_a_faulty_prompt_holds_the_run_and_names_its_place(openai):
    hold = only_hold(play(openai.uri(), prompt=lambda seen: None))
    assert (hold.code, openai.requests) == ("invalid_prompt", [])
    assert f"{__file__}, line" in hold.message
