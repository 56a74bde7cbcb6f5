"""The pydantic-ai agent with no durability: all in lockstep, on one model and one client."""

import uvloop

from benchmarks import loop, surveyor
from benchmarks.job import current_job
from benchmarks.peers.model import sdk_client
from benchmarks.peers.timing import calm_the_collector, in_lockstep, measure_together

agent = surveyor.build(surveyor.model(openai_client=sdk_client(current_job())))


async def decide(event: dict) -> dict:
    return loop.tool(loop.place(event), await surveyor.decide(agent, loop.observe(event)))


if __name__ == "__main__":
    calm_the_collector()
    uvloop.run(measure_together(in_lockstep(decide)))
