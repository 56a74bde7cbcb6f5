"""The pydantic-ai agent that every runtime of the `agents` scenario runs. Only its model's client differs."""

import json
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks import prompts


async def look(dx: int, dy: int) -> dict:
    """See the cell at this distance from yours."""
    return {"dx": dx, "dy": dy, "terrain": "grass", "mapped": False}


def build(model: Model | None = None, **options: Any) -> Agent:
    return Agent(model, name="surveyor", instructions=prompts.SYSTEM, tools=[look], **options)


def model(**provider: Any) -> Model:
    return OpenAIChatModel(prompts.MODEL, provider=OpenAIProvider(**provider))


async def decide(agent: Agent, view: dict, model: Model | None = None) -> dict:
    result = await agent.run(json.dumps(prompts.with_notes(view), sort_keys=True), model=model)
    return json.loads(result.output)
