import os
from contextlib import closing

import pytest

from tests.support.scripted_model import DIALECTS, ScriptedModel, require_litellm


@pytest.fixture(autouse=True)
def no_keys_or_hosts(monkeypatch):
    """No test may use the keys, or reach the Ollama, of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("OLLAMA_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


def serving(dialect):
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
