"""What is known to be wrong is refused before a run starts."""

import os
from contextlib import suppress
from unittest import mock

import hypothesis
import pytest
from hypothesis import settings, strategies

from hortus import InvalidInput, Limits
from hortus.policies import resolve
from tests.support.scripted_model import require_litellm
from tests.workers.model.providers.playing import PRICES, play
from workers.model.providers import litellm_files
from workers.model.providers.model import ChatModel


@pytest.mark.parametrize(
    ("uri", "model"),
    [
        ("ollama://qwen3", "ollama_chat/qwen3"),
        ("ollama://hf.co/team/Small-GGUF:Q4_K_M", "ollama_chat/hf.co/team/Small-GGUF:Q4_K_M"),
        ("litellm://ollama/qwen3:8b", "ollama_chat/qwen3:8b"),
        ("litellm://openrouter/meta/llama:free", "openrouter/meta/llama:free"),
        ("litellm://vertex_ai/claude@20250101", "vertex_ai/claude@20250101"),
    ],
)
def test_a_name_is_taken_whole(uri, model):
    assert resolve(uri) == ChatModel(model)


def test_options_get_their_types():
    model = resolve("ollama://m?temperature=.5&think=false&input_cost_per_token=1e-6&output_cost_per_token=0")
    assert (model.temperature, model.think, model.own_price) == (0.5, False, (1e-6, 0))


@pytest.mark.parametrize(
    ("uri", "code", "says"),
    [
        ("olama://qwen3", "unknown_policy", "Did you mean ollama://?"),
        ("ollama://", "bad_policy_uri", "ollama://qwen3"),
        ("ollama://qwen3&num_ctx=1", "bad_policy_uri", "ollama://qwen3"),
        ("litellm://gpt-4o", "bad_policy_uri", "a provider and a model"),
        ("ollama://m?temprature=1", "unknown_policy_option", "Did you mean temperature?"),
        ("litellm://openai/m?num_ctx=1", "unknown_policy_option", "num_ctx"),
        ("ollama://m?temperature=nan", "bad_policy_option", "temperature cannot be"),
        ("ollama://m?max_tokens=0", "bad_policy_option", ">= 1"),
        ("ollama://m?max_tokens=1&max_tokens=2", "bad_policy_option", "twice"),
        ("ollama://m?response_format=json_shema", "bad_policy_option", "Did you mean json_schema?"),
        ("ollama://m?input_cost_per_token=1e-6", "bad_policy_option", "both"),
        ("ollama://m?api_base=localhost:11434", "bad_policy_option", "must be a URL"),
        ("ollama://m?api_base=http://localhost:port", "bad_policy_option", "must be a URL"),
        ("openai://", "bad_policy_uri", "the name of a model"),
        ("openai://m?num_ctx=1", "unknown_policy_option", "num_ctx"),
        ("openai://m?reasoning_effort=hihg", "bad_policy_option", "Did you mean high?"),
        ("openai://m?api_key_env=gsk_hunter2", "bad_policy_option", "not the key itself"),
        ("litellm://openai/m?api_key=hunter2", "secret_in_uri", "environment variable"),
        ("litellm://openai/m?api_base=http://me:hunter2@localhost", "secret_in_uri", "environment variable"),
        ("litellm://openai/m?api_base=http://hunter2@localhost", "bad_policy_option", "no user or password"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(uri, code, says):
    with pytest.raises(InvalidInput) as raised:
        resolve(uri)
    assert raised.value.code == code
    assert says in raised.value.message
    assert "hunter2" not in raised.value.message


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":8000", "http://127.0.0.1:8000"),
        ("[::1]", "http://[::1]:11434"),
        ("box:80/ollama/", "http://box:80/ollama"),
        ("https://box", "https://box"),
        ("::1", "http://[::1]:11434"),
        ("localhost:", "http://localhost:11434"),
        ('"box:99999"', "http://box:11434"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, given, address):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert resolve("ollama://m").address == address
    assert resolve("ollama://m?api_base=http://own").address == "http://own"


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(litellm_files, "find_spec", lambda name: None)
    with pytest.raises(InvalidInput, match=r"pip install 'hortus\[litellm\]'"):
        resolve("litellm://anthropic/claude").check(needs_price=False)
    for uri in ("ollama://qwen3", "openai://gpt-6-luna"):
        resolve(uri).check(needs_price=True)


def test_an_unknown_provider_gets_the_nearest_name():
    require_litellm()
    with pytest.raises(InvalidInput, match="Did you mean anthropic"):
        resolve("litellm://antropic/claude").check(needs_price=False)


def test_the_providers_read_from_litellms_files_are_those_that_it_has(litellm):
    play(litellm.uri())  # Imports it with the right settings.
    import litellm as library

    assert {getattr(each, "value", each) for each in library.provider_list} <= litellm_files.providers()


@pytest.mark.parametrize(
    "uri",
    [
        "ollama://anything",
        "openai://gpt-6-luna",
        "openai://deepseek-chat?api_base=https://api.deepseek.com/v1",
        "openai://any/model?api_base=https://openrouter.ai/api/v1",
        "litellm://openrouter/any/model",
        "litellm://azure/ours?base_model=gpt-4o-mini",
        "litellm://anthropic/claude-sonnet-5-5",
        "litellm://gemini/gemini-2.5-flash",
    ],
)
def test_a_model_with_a_known_price_may_have_a_dollar_cap(uri):
    require_litellm()
    resolve(uri).check(needs_price=True)


@pytest.mark.parametrize("name", ["scripted", "sample_spec"])
def test_a_dollar_cap_needs_a_price(openai, name):
    with pytest.raises(InvalidInput, match="input_cost_per_token") as raised:
        play(openai.uri(name), limits=Limits(usd=1))
    assert raised.value.code == "unknown_price"
    assert openai.requests == []
    assert play(openai.uri(name, **PRICES), limits=Limits(usd=1)).status == "finished"


def test_a_dollar_cap_needs_a_price_on_resuming_too(openai):
    run = play(openai.uri(), limits=Limits(tokens=0))
    with pytest.raises(InvalidInput, match="price"):
        run.resume(limits=Limits(usd=1))


@pytest.mark.parametrize("given", ["ollama://m?", "openai://m?", "litellm://a/m?", ""])
@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@hypothesis.given(text=strategies.text("api_base=&?:/.%10[] think", max_size=30))
def test_any_uri_and_any_ollama_host_give_a_model_or_a_message(given, text):
    with suppress(InvalidInput), mock.patch.dict(os.environ, OLLAMA_HOST=text):
        assert "://" in f"{(model := resolve(given + text))}{model.address}"
