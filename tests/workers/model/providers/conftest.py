import os
from contextlib import closing

import pytest

from tests.support.scripted_model import DIALECTS, THROUGH_LITELLM, ScriptedModel, require_litellm


@pytest.fixture(autouse=True)
def no_keys_or_hosts(monkeypatch):
    """No test may use the keys, or reach the Ollama, of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("OLLAMA_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "AZURE_", "DEEPSEEK_")):
            monkeypatch.delenv(name)


def serving(dialect):
    if dialect in THROUGH_LITELLM:
        require_litellm()
    with closing(ScriptedModel(dialect)) as model:
        yield model
    assert model.strays == []


@pytest.fixture(params=DIALECTS)
def model(request, heavy):
    yield from serving(request.param)


@pytest.fixture
def openai(heavy):
    yield from serving("openai")


@pytest.fixture
def ollama(heavy):
    yield from serving("ollama")


@pytest.fixture
def litellm(heavy):
    yield from serving("litellm")


@pytest.fixture
def provider(request, heavy, monkeypatch):
    """A server of the dialect that the test's parameter names, with a made-up key."""
    for model in serving(request.param):
        monkeypatch.setenv(model.key_variable, "made-up-0123456789")
        yield model
