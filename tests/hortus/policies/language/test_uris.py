"""What is known to be wrong is refused before a run starts."""

import pytest

from hortus import InvalidInput, Limits
from hortus.policies import resolve
from hortus.policies.language import prices
from hortus.policies.language.model import LiteLLMModel
from tests.hortus.policies.language.playing import PRICES, play
from tests.support.scripted_model import require_litellm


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
    assert resolve(uri) == LiteLLMModel(model)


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
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, given, address):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert resolve("ollama://m").address == address
    assert resolve("ollama://m?api_base=http://own").address == "http://own"


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(prices, "find_spec", lambda name: None)
    with pytest.raises(InvalidInput, match=r"pip install 'hortus\[litellm\]'"):
        resolve("ollama://qwen3").check(needs_price=False)


def test_an_unknown_provider_gets_the_nearest_name():
    require_litellm()
    with pytest.raises(InvalidInput, match="Did you mean anthropic"):
        resolve("litellm://antropic/claude").check(needs_price=False)


def test_the_providers_read_from_litellms_files_are_those_that_it_has(openai):
    play(openai.uri())  # Imports it with the right settings.
    import litellm

    assert {getattr(each, "value", each) for each in litellm.provider_list} <= prices.providers()


@pytest.mark.parametrize(
    "uri",
    [
        "ollama://anything",
        "litellm://openai/gpt-4o-mini",
        "litellm://anthropic/claude-sonnet-4-5",
        "litellm://gemini/gemini-2.5-flash",
    ],
)
def test_a_model_with_a_known_price_may_have_a_dollar_cap(uri):
    require_litellm()
    resolve(uri).check(needs_price=True)


@pytest.mark.parametrize("name", ["scripted", "claude-sonnet-4-5", "sample_spec"])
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
