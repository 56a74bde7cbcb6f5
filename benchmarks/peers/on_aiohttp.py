"""A bare loop in lockstep, on aiohttp and msgspec. It stores nothing, so it shows what the calls alone cost."""

import asyncio
import os

import aiohttp
import msgspec
import uvloop

from benchmarks import loop, prompts
from benchmarks.job import current_job
from benchmarks.peers.timing import measure_together


async def main() -> None:
    url = f"{current_job().model_url}/chat/completions"
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:

        async def decide(event: dict) -> dict:
            body = msgspec.json.encode(prompts.request(loop.observe(event)))
            async with session.post(url, data=body, raise_for_status=True) as response:
                completion = msgspec.json.decode(await response.read())
            decision = msgspec.json.decode(completion["choices"][0]["message"]["content"])
            return loop.tool(loop.place(event), decision)

        async def play(events: list[dict]) -> list[dict]:
            for _ in range(events[0]["turns"]):
                events = await asyncio.gather(*map(decide, events))
            return events

        await measure_together(play)


if __name__ == "__main__":
    uvloop.run(main())
