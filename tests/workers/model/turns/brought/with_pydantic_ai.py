from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import hortus

from .shared import CLAUDE, GPT, harvest, question, tool_of


async def policy(observation, turn: hortus.Turn):
    model = OpenAIChatModel(GPT, provider=OpenAIProvider(http_client=turn.http_client()))
    result = await Agent(model, tools=[tool_of(observation, turn)]).run(question(observation))
    return harvest(result.output)


async def streaming(observation, turn: hortus.Turn):
    model = AnthropicModel(CLAUDE, provider=AnthropicProvider(http_client=turn.http_client()))
    async with Agent(model, tools=[tool_of(observation, turn)]).run_stream(question(observation)) as result:
        return harvest(await result.get_output())


def blocking(observation, turn: hortus.SyncTurn):
    model = OpenAIChatModel(GPT, provider=OpenAIProvider(http_client=turn.http_client()))
    return harvest(Agent(model, tools=[tool_of(observation, turn)]).run_sync(question(observation)).output)
