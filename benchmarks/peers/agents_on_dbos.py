"""The pydantic-ai agent on DBOS, through pydantic-ai's own integration, which makes each model call a step.

Each agent is one workflow, and waits for no other. Its move follows from the stored reply, so it needs no step.
"""

import uvloop
from dbos import DBOS, SetWorkflowID
from pydantic_ai.durable_exec.dbos import DBOSDurability

from benchmarks import loop, surveyor
from benchmarks.job import current_job
from benchmarks.peers.model import sdk_client
from benchmarks.peers.on_dbos import launch
from benchmarks.peers.timing import calm_the_collector, measure

agent = surveyor.build(
    surveyor.model(openai_client=sdk_client(current_job())), capabilities=[DBOSDurability()]
)


@DBOS.workflow()
async def survey(event: dict) -> dict:
    while event["turn"] < event["turns"]:
        event = loop.tool(loop.place(event), await surveyor.decide(agent, loop.observe(event)))
    return event


async def play(event: dict) -> dict:
    with SetWorkflowID(event["agent"]):
        handle = await DBOS.start_workflow_async(survey, event)
    last = await handle.get_result()
    if event["agent"] == "warm-up":  # Set up wrongly, the integration would store nothing and say nothing.
        steps = [step["function_name"] for step in await DBOS.list_workflow_steps_async(event["agent"])]
        assert sum(name.endswith("model.request") for name in steps) == current_job().case.calls, steps
    return last


async def main() -> None:
    launch()
    calm_the_collector()
    await measure(play)


if __name__ == "__main__":
    uvloop.run(main())
