"""Temporal: a workflow for each agent, with two local activities. The tool's result is the event."""

import sys
from datetime import timedelta
from functools import partial

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    import uvloop
    from temporalio.client import Client
    from temporalio.worker import Worker

    from benchmarks import loop
    from benchmarks.job import current_job
    from benchmarks.peers.model import ask
    from benchmarks.peers.timing import measure

QUEUE = "peer"
TASK_TIMEOUT = timedelta(seconds=120)  # With the default of 10 s, a busy worker would repeat its calls.


@activity.defn
async def model(observation: dict) -> dict:
    return await ask(observation)


@activity.defn
async def tool(at: dict, decision: dict) -> dict:
    return loop.tool(at, decision)


@workflow.defn
class Agent:
    @workflow.run
    async def run(self, event: dict) -> dict:
        call = partial(workflow.execute_local_activity, start_to_close_timeout=timedelta(seconds=60))
        while event["turn"] < event["turns"]:
            decision = await call(model, loop.observe(event))
            event = await call(tool, args=[loop.place(event), decision])
        return event


async def main(role: str) -> None:
    client = await Client.connect(current_job().address)
    if role == "client":
        await measure(
            lambda event: client.execute_workflow(
                Agent.run, event, id=event["agent"], task_queue=QUEUE, task_timeout=TASK_TIMEOUT
            )
        )
    else:
        await Worker(
            client,
            task_queue=QUEUE,
            workflows=[Agent],
            activities=[model, tool],
            max_concurrent_local_activities=1000,
            max_concurrent_workflow_tasks=1000,
            max_cached_workflows=2000,
        ).run()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
