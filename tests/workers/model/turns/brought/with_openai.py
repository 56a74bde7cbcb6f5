import json

import openai

import hortus

from .shared import GPT, harvest, question, tool_of


async def policy(observation, turn: hortus.Turn):
    client, tool = openai.AsyncOpenAI(http_client=turn.http_client()), tool_of(observation, turn)
    tools = [{"type": "function", "function": {"name": tool.__name__, "parameters": {"type": "object"}}}]
    chat = [{"role": "user", "content": question(observation)}]
    while True:
        said = (
            (await client.chat.completions.create(model=GPT, messages=chat, tools=tools)).choices[0].message
        )
        if not said.tool_calls:
            return harvest(said.content)
        chat.append(said)
        for call in said.tool_calls:
            result = await tool(**json.loads(call.function.arguments))
            chat.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
