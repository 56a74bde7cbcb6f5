"""A provider on loopback for real SDKs, and an environment in which they can find no other."""

import json
import os
import re
from contextlib import closing, contextmanager

import pytest

from tests.support.scripted_model import Said, ScriptedModel

KEY = "tiger-0123456789-lily-0123456789"  # No pattern takes it for a key.
TOKENS = 120  # Those of each `Said`.
_FOREIGN = re.compile("(OPENAI|ANTHROPIC|AZURE|LANGCHAIN|LANGSMITH|LOGFIRE|OTEL)_.*|.*_PROXY", re.IGNORECASE)


@contextmanager
def provider_on_loopback():
    with closing(ScriptedModel()) as model, pytest.MonkeyPatch.context() as patch:
        for name in filter(_FOREIGN.fullmatch, list(os.environ)):
            patch.delenv(name)
        for name, value in {
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "ANTHROPIC_BASE_URL": model.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }.items():
            patch.setenv(name, value)
        model.script(lambda request: next_move(request.body))
        yield model
        assert model.strays == []


def next_move(body):
    """It calls the tool that it is offered, and then takes three tons. In Concordia, those are the choice `a`."""
    chat = body.get("messages", body.get("input"))
    if (tools := body.get("tools")) and len(chat) == 1:
        return Said(json.dumps({"market": "north"}), tools[0].get("function", tools[0])["name"])
    return Said("a" if "Respond EXACTLY" in str(chat) else "3")
