"""DBOS: a workflow for each agent, with two steps. The tool step's stored output is the event."""

import sqlite3
from contextlib import closing
from pathlib import Path

import uvloop
from dbos import DBOS, SetWorkflowID

from benchmarks import loop
from benchmarks.job import current_job
from benchmarks.peers.model import ask
from benchmarks.peers.timing import measure


@DBOS.step()
async def model(observation: dict) -> dict:
    return await ask(observation)


@DBOS.step()
async def tool(at: dict, decision: dict) -> dict:
    return loop.tool(at, decision)


@DBOS.workflow()
async def agent(event: dict) -> dict:
    while event["turn"] < event["turns"]:
        event = await tool(loop.place(event), await model(loop.observe(event)))
    return event


async def play(event: dict) -> dict:
    with SetWorkflowID(event["agent"]):  # An id that is started twice starts once.
        handle = await DBOS.start_workflow_async(agent, event)
    return await handle.get_result()


def sqlite_url() -> str:
    store = Path("store.db").resolve()
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA journal_mode=WAL")  # DBOS would leave the slower rollback journal on.
    return f"sqlite:///{store}"


def launch() -> None:
    url = current_job().address or sqlite_url()
    DBOS(config={"name": "peer", "system_database_url": url, "enable_otlp": False, "log_level": "WARNING"})
    DBOS.launch()


async def main() -> None:
    launch()
    await measure(play)


if __name__ == "__main__":
    uvloop.run(main())
