"""A bare loop in lockstep, on aiohttp and msgspec. It stores nothing, so it shows what the calls alone cost."""

import os

import aiohttp
import msgspec
import uvloop

from benchmarks import loop, prompts
from benchmarks.job import current_job
from benchmarks.peers.timing import in_lockstep, measure_together


def open_session() -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers)


async def main() -> None:
    url = f"{current_job().model_url}/chat/completions"

    async with open_session() as session:

        async def decide(event: dict) -> dict:
            body = msgspec.json.encode(prompts.request(loop.observe(event)))
            async with session.post(url, data=body, raise_for_status=True) as response:
                completion = msgspec.json.decode(await response.read())
            decision = msgspec.json.decode(completion["choices"][0]["message"]["content"])
            return loop.tool(loop.place(event), decision)

        await measure_together(in_lockstep(decide))


if __name__ == "__main__":
    uvloop.run(main())
