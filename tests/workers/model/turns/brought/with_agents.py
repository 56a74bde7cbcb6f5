import openai
from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool

import hortus

from .shared import GPT, harvest, question, tool_of


def _fisher(observation, turn):
    model = OpenAIResponsesModel(GPT, openai.AsyncOpenAI(http_client=turn.http_client()))
    return Agent("fisher", model=model, tools=[function_tool(tool_of(observation, turn))])


async def policy(observation, turn: hortus.Turn):
    config = RunConfig(tracing_disabled=True)
    result = await Runner.run(_fisher(observation, turn), question(observation), run_config=config)
    return harvest(result.final_output)


async def streaming(observation, turn: hortus.Turn):
    config = RunConfig(tracing_disabled=True)
    result = Runner.run_streamed(_fisher(observation, turn), question(observation), run_config=config)
    async for _ in result.stream_events():
        pass
    return harvest(result.final_output)
