"""The CPU of a bare call: build the request, send it with aiohttp, and parse the reply with msgspec."""

import time

import msgspec
import uvloop

from benchmarks import loop, prompts
from benchmarks.job import answer, current_job
from benchmarks.peers.on_aiohttp import open_session
from benchmarks.peers.timing import calm_the_collector, elapsed, in_lockstep


async def main() -> None:
    job = current_job()
    url = f"{job.model_url}/chat/completions"

    async with open_session() as session:

        async def ask(chat: list[dict]) -> str:
            body = msgspec.json.encode({"model": prompts.MODEL, "messages": chat})
            async with session.post(url, data=body, raise_for_status=True) as response:
                return msgspec.json.decode(await response.read())["choices"][0]["message"]["content"]

        async def decide(event: dict) -> dict:
            view = loop.observe(event)
            for step in range(job.case.calls):
                reply = await ask(prompts.chat(view, step))
            return loop.tool(loop.place(event), msgspec.json.decode(reply))

        calm_the_collector()
        seconds = await elapsed(in_lockstep(decide), time.process_time)
    answer({"CPU us/call": 1e6 * seconds / (job.case.decisions * job.case.calls)})


if __name__ == "__main__":
    uvloop.run(main())
