"""What real providers send and need, each from a mock that speaks the provider's dialect."""

import json
import os
import threading
from contextlib import closing
from typing import Literal

import hypothesis
import msgspec
import pytest
from hypothesis import strategies

import hortus
from contracts.errors import HortusError
from hortus.policies import resolve
from tests.support.scripted_model import Failure, Raw, Reply, ScriptedModel, decision
from tests.workers.model.providers.playing import CALL_TOKENS, error_of, first_trace, only_hold, play
from workers.model.providers import failures
from workers.model.providers import openai as dialect

pytestmark = pytest.mark.filterwarnings("ignore:The run is paused")

NAMES = {"anthropic": "claude-sonnet-5-5", "gemini": "gemini-flash-latest", "deepseek": "deepseek-chat"}


def uri(provider, name=None, **options):
    return provider.uri(name or NAMES.get(provider.dialect, "scripted"), **options)


def by_provider(names, *rows):
    return pytest.mark.parametrize(f"provider, {names}", rows, indirect=["provider"])


def error(status, message="No.", headers=None, **fields):
    return Failure(status, {"error": {"message": message, **fields}}, headers or {})


def google(*details, message="You exceeded your current quota, please check your plan and billing details."):
    return error(429, message, code=429, details=details)


def quota(name):
    return {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": name}]}


BLOCKED = {
    "promptFeedback": {"blockReason": "PROHIBITED_CONTENT"},
    "usageMetadata": {"promptTokenCount": 100},
}


@by_provider(
    "answer, reason",
    pytest.param("openai", Reply(message={"refusal": "I will not."}), "I will not.", marks=pytest.mark.smoke),
    ("openai", Reply(end="content_filter"), "content_filter"),
    ("openai", Reply(message={"content": [{"type": "refusal", "refusal": "Never."}]}), "Never."),
    ("openai", error(403, "Flagged.", metadata={"reasons": ["harm"], "flagged_input": "..."}), "Flagged."),
    ("openai", error(400, "Filtered.", code="content_filter"), "Filtered."),
    ("openai", Reply(end="content_filter: PROHIBITED_CONTENT"), "PROHIBITED_CONTENT"),
    ("openai", Reply(end="guardrail_intervened"), "guardrail"),
    ("litellm", Reply(message={"refusal": "I will not."}), "I will not."),
    ("litellm", Reply(end="content_filter"), "content_filter"),
    ("litellm", error(403, "Flagged.", metadata={"reasons": ["harm"], "flagged_input": "..."}), "Flagged."),
    ("anthropic", Reply(end="refusal"), "refusal"),
    ("gemini", Reply(end="SAFETY"), "SAFETY"),
    ("gemini", Raw(BLOCKED), "PROHIBITED_CONTENT"),
)
def test_a_refusal_holds_the_run_with_its_reason_and_is_bought_once(provider, answer, reason):
    provider.script(answer)
    run = play(uri(provider))
    hold = only_hold(run)
    assert (hold.kind, hold.code, len(provider.requests), run.decisions) == ("model", "content_refused", 1, 0)
    assert reason in hold.message and reason in run.trace(hold.request_id).attempts[0].detail


def test_after_a_refusal_one_agent_may_pass_and_another_be_asked_again(openai):
    together = threading.Barrier(3, timeout=60)
    first_replies = [Reply(end="content_filter"), Reply(end="content_filter"), decision()]
    openai.script(*[lambda request: first_replies[together.wait()]] * 3, decision())
    run = play(openai.uri(), agents=3, ticks=2)
    first, second = run.waiting
    assert run.tokens == 3 * CALL_TOKENS
    run.resolve(first.id, "failed")
    assert (run.resume().status, len(openai.requests)) == ("finished", 7)
    passed, answered = (run.trace(hold.request_id).tool_result for hold in (first, second))
    assert (passed.status, passed.code, answered.status) == ("passed", "content_refused", "ok")
    assert all(len(request.chat) == 2 for request in openai.requests)


def test_a_run_whose_only_turn_was_allowed_to_pass_finishes(openai):
    openai.script(error(400, code="content_filter"))
    run = play(openai.uri())
    run.resolve(only_hold(run).id, "failed")
    assert run.resume().status == "finished"


@by_provider(
    "failure, code",
    *(
        (name, error(429, code=code), "quota_spent")
        for name in ("openai", "litellm")
        for code in ("credit_balance_exhausted", "project_spend_limit_exceeded")
    ),
    ("openai", error(429, type="insufficient_quota"), "quota_spent"),
    (
        "openai",
        error(429, "Add a credit balance for higher limits.", code="rate_limit_exceeded"),
        "rate_limited",
    ),
    ("openai", Raw({"error": {"code": 402, "message": "No."}}), "quota_spent"),
    ("openai", Reply(end="insufficient_system_resource"), "server_error"),
    ("openai", Raw({"choices": []}), "server_error"),
    ("openai", error(503, "The engine is overloaded."), "overloaded"),
    ("deepseek", Reply(end="insufficient_system_resource"), "server_error"),
    (
        "anthropic",
        error(429, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        "quota_spent",
    ),
    ("anthropic", error(400, "You have reached your specified API usage limits."), "quota_spent"),
    ("anthropic", error(429, type="rate_limit_error"), "rate_limited"),
    ("anthropic", error(529, type="overloaded_error"), "overloaded"),
    (
        "gemini",
        google(quota("GenerateRequestsPerDayPerProjectPerModel"), {"retryDelay": "9s"}),
        "quota_spent",
    ),
    ("gemini", google(quota("GenerateRequestsPerMinutePerProjectPerModel")), "rate_limited"),
    ("gemini", google(message="Your prepayment credits are depleted."), "quota_spent"),
    (
        "ollama",
        Failure(500, "model requires more system memory (9 GiB) than is available (2 GiB)"),
        "model_too_large",
    ),
    ("ollama", Failure(503, "server busy, please try again"), "overloaded"),
)
def test_a_failure_is_known_by_its_fields(provider, failure, code):
    provider.script(failure)
    found = error_of(uri(provider))
    is_retried = code in ("rate_limited", "server_error", "overloaded")
    assert (found.code, isinstance(found, hortus.NetworkFailure), len(provider.requests)) == (
        code,
        is_retried,
        1,
    )


@by_provider(
    "failure",
    ("openai", error(429, headers={"retry-after-ms": "2500", "retry-after": "3"})),
    ("litellm", error(429, headers={"retry-after-ms": "2500"})),
    ("gemini", google(quota("RequestsPerMinute"), {"retryDelay": "2.5s"})),
)
def test_a_delay_that_the_provider_asks_for_is_honoured(provider, failure):
    provider.script(failure)
    assert error_of(uri(provider)).retry_after_s == 2.5


@pytest.mark.parametrize(("counted", "warnings"), [(2048, 1), (24_000, 0)])
def test_a_prompt_that_the_server_has_cut_gives_a_warning(model, counted, warnings):
    model.script(Reply(decision(), tokens_in=counted))
    said = play(model.uri(), ticks=2, instructions="Mind the stall. " * 6000).summary().warnings
    assert ["cut the prompt" in each for each in said] == [True] * warnings


def test_reasoning_beside_a_valid_choice_is_in_the_trace(model):
    model.script(Reply(decision(), reasoning="Let me see."))
    assert first_trace(play(model.uri())).attempts[0].reasoning == "Let me see."


@by_provider(
    "reply",
    ("openai", Reply(is_cut_off=True, usage={"completion_tokens_details": {"reasoning_tokens": 20}})),
    ("openai", Reply("<think>First, the", is_cut_off=True)),
    ("litellm", Reply(reasoning="First, the", is_cut_off=True)),
    ("ollama", Reply(reasoning="First, the", is_cut_off=True)),
)
def test_a_reply_that_is_used_up_by_reasoning_holds_the_run_at_once(provider, reply):
    provider.script(reply)
    hold = only_hold(run := play(uri(provider)))
    assert (hold.code, len(provider.requests), run.tokens) == ("reasoning_too_long", 1, CALL_TOKENS)
    assert "larger max_tokens" in hold.message


def test_content_may_be_a_list_of_blocks(openai):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    halves = [{"type": "text", "text": text} for text in (decision()[:9], decision()[9:])]
    openai.script(Reply(message={"content": [thinking, *halves]}))
    (attempt,) = first_trace(play(openai.uri())).attempts
    assert (attempt.outcome, attempt.reasoning) == ("ok", "Hm.")


@by_provider(
    "name, usage, usd",
    ("openai", "scripted", {"cost": 0.25}, 0.25),
    ("openai", "gpt-4o-mini", {"cost": 0}, 0),
    (
        "openai",
        "gpt-4o-mini",
        {"prompt_tokens_details": {"cached_tokens": 60}},
        40 * 1.5e-7 + 60 * 7.5e-8 + 20 * 6e-7,
    ),
    ("openai", "gpt-4o-mini", {"total_tokens": 150}, 100 * 1.5e-7 + 50 * 6e-7),
    ("openai", "gpt-6-luna", {"prompt_tokens": 300_000}, 300_000 * 2e-7 + 20 * 7.5e-7),
    ("litellm", "scripted", {"cost": 0.25}, 0.25),
)
def test_a_cost_comes_from_the_reply_or_else_from_the_list(provider, name, usage, usd):
    provider.script(Reply(decision(), usage=usage))
    assert play(uri(provider, name)).cost_usd == pytest.approx(usd)


@pytest.mark.parametrize("provider", ["azure", "openai"], indirect=True)
def test_a_deployment_can_name_the_model_behind_it(provider):
    run = play(
        provider.uri("ours", base_model="gpt-4o-mini", api_version="2026-01-01"), limits=hortus.Limits(usd=1)
    )
    assert run.cost_usd == pytest.approx(100 * 1.5e-7 + 20 * 6e-7, rel=0.15)
    assert provider.requests[0].path.endswith("api-version=2026-01-01")


def stock(counts: dict[str, int]):
    return counts


def place(spot: tuple[int, str], size: Literal[1, 2], note: str = "none"):
    return [spot, size, note]


def parts(schema):
    inner = schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    return [
        *([schema] if isinstance(schema, dict) else []),
        *(part for each in inner for part in parts(each)),
    ]


@by_provider("tool, is_enforced", ("anthropic", stock, False), ("anthropic", place, True))
def test_anthropic_caches_the_system_prompt_and_enforces_no_schema_with_an_open_object(
    provider, tool, is_enforced
):
    assert play(uri(provider), tools=[tool]).status == "finished"
    (request,) = provider.requests
    assert request.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert any("properties" in part for part in parts(request.body)) == is_enforced


@by_provider("name", ("gemini", "gemini-flash-latest"), ("gemini", "gemma-3-27b-it"))
def test_gemini_is_told_the_type_of_a_literal_and_gets_no_tuple(provider, name):
    assert play(provider.uri(name), tools=[place]).status == "finished"
    sizes = [part["size"] for part in parts(provider.requests[0].body) if "size" in part]
    assert all(size["type"].lower() == "integer" for size in sizes)
    assert sizes or '\\"size\\"' in json.dumps(provider.requests[0].body)


@pytest.mark.parametrize("provider", ["openai", "litellm"], indirect=True)
def test_openai_enforces_a_schema_within_its_subset_and_null_means_the_default(provider):
    provider.script(decision("place", spot=["1", "a"], size=2.0, note=None))
    assert first_trace(play(provider.uri(), tools=[place])).tool_result.value == [[1, "a"], 2, "none"]
    play(provider.uri(), tools=[stock, place])
    closed, is_open = (request.body["response_format"]["json_schema"] for request in provider.requests)
    assert (closed["strict"], "strict" in is_open) == (True, False)
    for part in parts(closed["schema"]):
        assert part.keys().isdisjoint(["prefixItems", "default", "oneOf", "pattern"])
        if part.get("type") == "object":
            assert (part["required"], part["additionalProperties"]) == (list(part["properties"]), False)


def assign(title: str, assignee: str | None = "as before"):
    return assignee


def test_a_schema_is_not_strict_where_null_may_differ_from_leaving_an_argument_out(openai):
    play(openai.uri(), tools=[assign])
    assert "strict" not in openai.requests[0].body["response_format"]["json_schema"]


def test_reasoning_that_shows_only_in_the_total_is_bought_once(openai):
    openai.script(Reply(is_cut_off=True, tokens_out=0, usage={"total_tokens": 400}))
    assert (only_hold(play(openai.uri())).code, len(openai.requests)) == ("reasoning_too_long", 1)


def test_a_gateway_has_the_price_of_the_model_that_it_names(openai):
    assert play(openai.uri(base_model="claude-sonnet-4-5")).cost_usd == pytest.approx(100 * 3e-6 + 20 * 15e-6)


def credential():
    return os.environ["MY_CREDENTIAL"]


def test_a_key_in_a_variable_of_any_name_is_kept_out_of_a_tools_result(openai, monkeypatch):
    monkeypatch.setenv("MY_CREDENTIAL", "plain0words0with0no0prefix")
    openai.script(decision("credential"))
    run = play(openai.uri(api_key_env="MY_CREDENTIAL"), tools=[credential])
    assert first_trace(run).tool_result.value == "[redacted]"


def test_one_agents_refused_schema_turns_off_no_others(openai):
    def form(request):
        return request.body["response_format"].get("json_schema", {}).get("strict", request.schema and "lax")

    openai.script(
        lambda request: error(400, "Invalid schema.") if "spot" in str(request.schema) else decision()
    )
    assert play(openai.uri(), ticks=2, tools=[place]).status == play(openai.uri()).status == "finished"
    assert list(map(form, openai.requests)) == [True, "lax", None, None, True]


def test_a_server_that_takes_no_seed_is_asked_without_one(openai):
    openai.script(lambda request: decision() if request.seed is None else error(422, "Unknown name seed."))
    assert play(openai.uri(), ticks=2).status == "finished"
    assert [bool(request.schema) for request in openai.requests] == [True] * 3


def test_openais_newer_models_get_the_new_name_of_max_tokens(openai):
    play(openai.uri("gpt-6-luna", max_tokens=99))
    assert [name for name in openai.requests[0].body if "tokens" in name] == ["max_completion_tokens"]


@by_provider(
    "name, is_refused", ("anthropic", "claude-haiku-4-5", True), ("anthropic", NAMES["anthropic"], False)
)
def test_a_budget_for_thinking_above_max_tokens_is_refused_before_the_run(provider, name, is_refused):
    given = provider.uri(name, max_tokens=300, reasoning_effort="low")
    if is_refused:
        with pytest.raises(hortus.InvalidInput, match=r"sets aside 1,024 tokens.*Raise max_tokens"):
            play(given)
    else:
        assert play(given).status == "finished"
        assert "budget_tokens" not in provider.requests[0].body["thinking"]


def test_a_key_may_be_in_any_variable_and_is_kept_out_of_the_trace(model, monkeypatch):
    assert "such as ROUTER," in error_of(model.uri(api_key_env="ROUTER")).message
    monkeypatch.setenv("ROUTER", "plain0words0with0no0prefix")
    model.script(lambda request: Failure(500, request.key), lambda request: request.key, decision())
    trace = first_trace(play(model.uri(api_key_env="ROUTER")))
    assert (model.requests[0].key, len(trace.attempts)) == ("plain0words0with0no0prefix", 3)
    assert "plain0words" not in repr(trace)


@pytest.fixture
def proxy(monkeypatch):
    with closing(ScriptedModel()) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.url.replace("//", "//me:hunter2@"))
        yield proxy


def test_loopback_is_never_reached_through_a_proxy(model, proxy):
    assert (play(model.uri()).status, proxy.requests) == ("finished", [])


def test_another_host_is_reached_through_the_proxy_which_a_failure_names(proxy):
    proxy.script(Failure(502))
    message = error_of("openai://m?api_base=http://model.invalid/v1").message
    assert proxy.requests[0].path == "http://model.invalid/v1/chat/completions"
    assert f"through the proxy 127.0.0.1:{proxy.port}" in message and "hunter2" not in message


@pytest.mark.parametrize("provider", ["anthropic"], indirect=True)
def test_litellm_fetches_nothing_by_itself(project, provider, proxy):
    project.env |= {"ANTHROPIC_API_KEY": "made-up", "https_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
    project.run("play navigation env.num_agents=1 env.max_ticks=1", f"policy_uri={uri(provider)}")
    assert (len(provider.requests), proxy.strays) == (1, [])


KEYS = strategies.sampled_from(
    [
        "choices",
        "message",
        "content",
        "usage",
        "error",
        "code",
        "type",
        "text",
        "thinking",
        "tool_calls",
        "function",
        "cost",
        "quotaId",
        "retryDelay",
        "prompt_tokens",
        "prompt_tokens_details",
        "cached_tokens",
        "finish_reason",
        "refusal",
    ]
)
ANY_JSON = strategies.recursive(
    strategies.none() | strategies.integers() | strategies.floats() | KEYS,
    lambda inner: strategies.lists(inner, max_size=2) | strategies.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@hypothesis.settings(max_examples=200, derandomize=True, database=None, deadline=None)
@hypothesis.given(status=strategies.sampled_from([200, 400, 429, 500]), body=ANY_JSON, usage=ANY_JSON)
def test_any_answer_gives_a_completion_or_an_error_of_ours(status, body, usage):
    model = resolve("openai://m?input_cost_per_token=1&output_cost_per_token=1")
    failure = failures.Failure(status, json.dumps(body))
    assert isinstance(failures.translate(failure, model, has_answered=True), HortusError)
    for message in (body, {"content": [body]}):
        try:
            reply = msgspec.convert({"choices": [{"message": message}], "usage": usage}, dialect.Reply)
        except msgspec.ValidationError:
            continue
        assert dialect.completion(reply, model, [{"role": "user", "content": "Hello"}]).cost_usd > 0
