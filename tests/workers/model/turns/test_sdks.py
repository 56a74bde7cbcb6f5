"""Each kind of request and of failure, through the real SDKs of OpenAI and Anthropic to a provider on loopback."""

import asyncio
import json
import zipfile
from importlib import import_module

import pytest

import hortus
from tests.support.scripted_model import HANG_UP, Failure, Raw, Reply, Said, require_agent_libraries
from tests.workers.model.turns.brought.shared import CLAUDE, GPT
from tests.workers.model.turns.lake import harvest, only_hold, play, reasons, resumed, steps
from tests.workers.model.turns.sdks import KEY, TOKENS, provider_on_loopback

CHAT = [{"role": "user", "content": "Well?"}]
CLIENTS = {"openai": "OpenAI", "anthropic": "Anthropic"}
# For each: its SDK, how to send it, and how to get the text from a whole reply and from one event of a stream.
KINDS = {
    "chat": (
        "openai",
        lambda client, **more: client.chat.completions.create(**{"model": GPT, "messages": CHAT} | more),
        lambda reply: reply.choices[0].message.content,
        lambda event: event.choices[0].delta.content or "",
    ),
    "responses": (
        "openai",
        lambda client, **more: client.responses.create(**{"model": GPT, "input": "Well?"} | more),
        lambda reply: reply.output_text,
        lambda event: getattr(event, "delta", ""),
    ),
    "messages": (
        "anthropic",
        lambda client, **more: client.messages.create(
            max_tokens=9, **{"model": CLAUDE, "messages": CHAT} | more
        ),
        lambda reply: reply.content[0].text,
        lambda event: event.delta.text if event.type == "content_block_delta" else "",
    ),
    "embeddings": (
        "openai",
        lambda client: client.embeddings.create(model="text-embedding-3-small", input=["Well?", "No."]),
        lambda reply: str([row.embedding for row in reply.data]),
        None,
    ),
}
both_sdks = pytest.mark.parametrize("kind", ["chat", "messages"])
both_clients = pytest.mark.parametrize("is_async", [True, False], ids=["async", "blocking"])


@pytest.fixture(autouse=True)
def provider(heavy):
    require_agent_libraries(*CLIENTS)
    for sdk in CLIENTS:
        import_module(sdk)
    with provider_on_loopback() as model:
        model.script(Said("Calm."))
        yield model


def client_for(kind, turn, *, is_async=True, prices=None, **options):
    sdk = KINDS[kind][0]
    http_client = (turn.http_client if is_async else turn.sync_http_client)(**prices or {})
    return getattr(import_module(sdk), "Async" * is_async + CLIENTS[sdk])(http_client=http_client, **options)


def asking(kind, *, is_async=True, times=1, client=None, **more):
    """A policy that gives as its reason what the model said."""
    _, send, whole, piece = KINDS[kind]

    async def awaiting(observation, turn: hortus.Turn):
        sdk, said = client_for(kind, turn, **client or {}), []
        for _ in range(times):
            reply = await send(sdk, **more)
            said.append("".join([piece(it) async for it in reply]) if more.get("stream") else whole(reply))
        return harvest(1, " ".join(said))

    def blocking(observation, turn: hortus.SyncTurn):
        sdk = client_for(kind, turn, is_async=False, **client or {})
        replies = (send(sdk, **more) for _ in range(times))
        return harvest(
            1, " ".join("".join(map(piece, it)) if more.get("stream") else whole(it) for it in replies)
        )

    return awaiting if is_async else blocking


@both_clients
@pytest.mark.parametrize(
    ("kind", "more"),
    [*((kind, {}) for kind in KINDS), *((kind, {"stream": True}) for kind in KINDS if kind != "embeddings")],
    ids=str,
)
def test_a_reply_is_counted_and_its_replay_reads_the_same(provider, kind, more, is_async):
    said, tokens = ("[[5.0, 1.0], [3.0, 1.0]]", 100) if kind == "embeddings" else ("Calm.", TOKENS)
    run = play(asking(kind, is_async=is_async, times=2, **more), limits=hortus.Limits(usd=1e-9))
    assert (only_hold(run).kind, run.tokens) == ("budget", tokens)
    resumed(run, limits=hortus.Limits(usd=1))
    assert (reasons(run), len(provider.requests), run.tokens) == ([f"{said} {said}"], 2, 2 * tokens)
    assert run.summary().warnings == () and all(cost > 0 for cost in steps(run, "cost_usd"))
    assert kind == "embeddings" or all(said in output for output in steps(run, "output"))


@pytest.mark.parametrize(
    ("options", "has_usage"),
    [
        (None, False),
        ({"include_usage": False}, False),
        ({"include_obfuscation": True}, False),
        ({"include_usage": True}, True),
    ],
    ids=str,
)
def test_a_stream_is_counted_and_shows_its_usage_only_if_it_asked(provider, options, has_usage):
    async def policy(observation, turn: hortus.Turn):
        stream = await KINDS["chat"][1](client_for("chat", turn), stream=True, stream_options=options)
        return harvest(1, str(any([event.usage async for event in stream])))

    run = play(policy)
    assert (reasons(run), run.tokens, run.summary().warnings) == ([str(has_usage)], TOKENS, ())
    assert provider.requests[0].body["stream_options"] == (options or {}) | {"include_usage": True}


def test_a_server_that_refuses_to_tell_a_streams_usage_is_asked_without(provider):
    provider.script(Failure(400, "Unknown field: stream_options"), Said("Calm."))
    run = play(asking("chat", stream=True))
    assert reasons(run) == ["Calm."] and "stream_options" not in provider.requests[1].body
    assert run.tokens > 0 and "no usage" in run.summary().warnings[0]


def test_a_reply_with_no_usage_is_estimated_with_a_warning(provider):
    provider.script(Reply("Calm.", tokens_in=None))
    (warning,) = (run := play(asking("chat"))).summary().warnings
    assert reasons(run) == ["Calm."] and run.tokens > 0 and run.cost_usd > 0
    assert "no usage" in warning and "/chat/completions" in warning


def test_counting_tokens_is_free(provider):
    async def policy(observation, turn: hortus.Turn):
        client = client_for("messages", turn)
        counted = await client.messages.count_tokens(model=CLAUDE, messages=CHAT)
        await KINDS["messages"][1](client)
        return harvest(counted.input_tokens)

    provider.script(Raw({"input_tokens": 7}), Said("Calm."))
    run = play(policy)
    assert (run.state.fish, run.tokens, run.summary().warnings) == (93, TOKENS, ())


@both_sdks
@both_clients
@pytest.mark.parametrize("failure", [Failure(429), Failure(500), HANG_UP], ids=["429", "500", "hang-up"])
def test_a_failure_that_passes_is_retried_by_hortus_alone(provider, kind, is_async, failure):
    provider.script(failure, Said("Calm."))
    run = play(asking(kind, is_async=is_async))
    assert (reasons(run), steps(run, "attempts"), run.tokens) == (["Calm."], [2], TOKENS)
    assert [request.headers["x-stainless-retry-count"] for request in provider.requests] == ["0", "0"]


@both_sdks
def test_an_outage_holds_the_run_and_the_sdk_adds_no_tries(provider, kind):
    provider.script(Failure(500))
    run = play(asking(kind), limits=hortus.Limits(outage_s=1))
    assert (only_hold(run).kind, steps(run, "attempts")) == ("model", [len(provider.requests)])
    assert {request.headers["x-stainless-retry-count"] for request in provider.requests} == {"0"}


@both_sdks
@both_clients
@pytest.mark.parametrize(("status", "code"), [(401, "bad_credentials"), (402, "quota_spent")])
def test_a_bad_key_or_an_empty_account_holds_the_run(provider, kind, is_async, status, code):
    provider.script(Failure(status), Said("Calm."))
    hold = only_hold(run := play(asking(kind, is_async=is_async)))
    assert (hold.kind, hold.code, len(provider.requests)) == ("model", code, 1)
    assert reasons(resumed(run)) == ["Calm."]


@both_sdks
@pytest.mark.parametrize("status", [400, 404, 422])
def test_another_error_reaches_the_users_code_and_is_never_replayed(provider, kind, status):
    async def policy(observation, turn: hortus.Turn):
        client = client_for(kind, turn)
        with pytest.raises(import_module(KINDS[kind][0]).APIStatusError, match="No such thing") as caught:
            await KINDS[kind][1](client, metadata={"user_id": "nobody"})
        for _ in range(2):
            await KINDS[kind][1](client)
        return harvest(1, str(caught.value.status_code))

    provider.script(lambda it: Failure(status, "No such thing.") if "metadata" in it.body else Said())
    run = resumed(play(policy, limits=hortus.Limits(tokens=1)), limits=hortus.Limits())
    assert (reasons(run), run.tokens) == ([str(status)], 2 * TOKENS)
    assert ["metadata" in request.body for request in provider.requests] == [True, False, True, False]


@both_sdks
def test_an_unknown_price_holds_a_run_with_a_budget_and_given_prices_count(provider, kind):
    hold = only_hold(play(asking(kind, model="home-made"), limits=hortus.Limits(usd=1)))
    assert (hold.code, provider.requests) == ("unknown_price", []) and "input_cost_per_token" in hold.message
    prices = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.005}
    run = play(asking(kind, model="home-made", client={"prices": prices}), limits=hortus.Limits(usd=1))
    assert (run.status, run.cost_usd) == ("finished", pytest.approx(0.2))


@both_sdks
def test_a_blocking_client_on_the_event_loop_is_refused_clearly(provider, kind):
    async def policy(observation, turn: hortus.Turn):
        KINDS[kind][1](client_for(kind, turn, is_async=False))

    hold = only_hold(play(policy))
    assert "turn.http_client()" in hold.message and provider.requests == []


@both_sdks
def test_a_client_that_is_kept_for_a_later_turn_is_refused_clearly(provider, kind):
    kept = {}

    async def policy(observation, turn: hortus.Turn):
        await KINDS[kind][1](kept.setdefault("client", client_for(kind, turn)))
        return harvest()

    hold = only_hold(play(policy, ticks=2))
    assert "belongs to another turn" in hold.message and len(provider.requests) == 1


@both_sdks
def test_a_request_that_is_too_large_is_refused_clearly(provider, kind):
    hold = only_hold(play(asking(kind, messages=[{"role": "user", "content": "x" * (32 << 20)}])))
    assert "Split it" in hold.message and provider.requests == []


def test_a_request_that_the_code_cancels_is_not_counted_and_warns(provider):
    async def policy(observation, turn: hortus.Turn):
        request = asyncio.ensure_future(KINDS["chat"][1](client_for("chat", turn)))
        await asyncio.to_thread(provider.wait_for_in_flight, 1)
        request.cancel()
        await asyncio.wait([request])
        return harvest()

    provider.hold()
    run = play(policy)
    assert (run.status, run.tokens) == ("finished", 0)
    assert any("cancelled a request" in warning for warning in run.summary().warnings)


@both_sdks
@pytest.mark.parametrize("is_caught", [True, False])
def test_a_key_that_is_in_no_variable_is_not_stored_even_if_it_is_echoed(provider, kind, is_caught, tmp_path):
    key = KEY[::-1]

    async def policy(observation, turn: hortus.Turn):
        client = client_for(kind, turn, api_key=key, default_query={"api-key": key})
        await KINDS[kind][1](client, messages=[{"role": "user", "content": f"My key is {key}"}])
        await asyncio.gather(KINDS[kind][1](client), return_exceptions=is_caught)
        return harvest()

    provider.script(Failure(500, f"Oh, {key}"), Said(f"Your key is {key}"), Failure(400, f"Not with {key}"))
    run = play(policy)
    assert len(provider.requests) == 3 and all(key in str(it.headers) for it in provider.requests)
    run.export(tmp_path / "run.hortus")
    with zipfile.ZipFile(tmp_path / "run.hortus") as archive:
        stored = b"".join(map(archive.read, archive.namelist())).decode()
    tables = json.dumps([list(run.table(name)) for name in ("steps", "decisions", "events")])
    assert all("Your key is" in text and key not in text for text in (stored, tables))
    assert key not in repr(run.summary())


def response(**more):
    usage = {"input_tokens": 1000, "output_tokens": 0}
    return Raw({"id": "r", "object": "response", "model": GPT, "output": [], "usage": usage} | more)


@pytest.mark.parametrize(
    ("model", "prices", "usd"),
    [
        (GPT, None, 0.00015),
        ("home-made", {"input_cost_per_token": 0.0001, "output_cost_per_token": 0}, 0.1),
        ("home-made", None, 0),
        (None, None, 0),
    ],
)
def test_a_request_that_names_no_model_is_not_free_in_silence(provider, model, prices, usd):
    async def policy(observation, turn: hortus.Turn):
        await client_for("responses", turn, prices=prices).responses.create(prompt={"id": "stored"})
        return harvest()

    provider.script(response(model=model))
    run = play(policy, limits=hortus.Limits(usd=1))
    assert steps(run, "model", "cost_usd") == [(model, pytest.approx(usd))]
    assert ["limits.usd cannot see" in each for each in run.summary().warnings] == ([] if usd else [True])


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({}, 0),
        ({"error": {"code": "server_error", "message": "It failed."}}, 0),
        ({"background": True}, 1000),
    ],
    ids=str,
)
def test_fetching_an_earlier_reply_neither_counts_it_again_nor_retries_its_error(provider, more, tokens):
    async def policy(observation, turn: hortus.Turn):
        await turn.http_client().request("GET", f"{provider.url}/v1/responses", json={})
        return harvest()

    provider.script(response(**more))
    run = play(policy, limits=hortus.Limits(outage_s=0.1))
    assert (run.status, run.tokens, len(provider.requests)) == ("finished", tokens, 1)


def test_a_password_in_the_url_is_sent_and_not_stored(provider):
    run = play(asking("chat", client={"base_url": f"{provider.url}/v1".replace("//", "//me:lily@")}))
    assert (reasons(run), provider.requests[0].headers["authorization"]) == (["Calm."], "Basic bWU6bGlseQ==")
    assert steps(run, "name") == [f"POST {provider.url}/v1/chat/completions"]
