"""LangGraph: a thread for each agent, with two nodes and a checkpoint before each next one starts."""

from typing import TypedDict

import uvloop
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks import loop
from benchmarks.peers.model import ask
from benchmarks.peers.timing import measure


class State(TypedDict):
    event: dict  # Only the last: the history of checkpoints is the log.
    decision: dict


async def model(state: State) -> dict:
    return {"decision": await ask(loop.observe(state["event"]))}


async def tool(state: State) -> dict:
    return {"event": loop.tool(loop.place(state["event"]), state["decision"])}


async def route(state: State) -> str:
    return "model" if state["event"]["turn"] < state["event"]["turns"] else END


async def main() -> None:
    builder = StateGraph(State).add_node(model).add_node(tool)
    builder.add_edge(START, "model").add_edge("model", "tool").add_conditional_edges("tool", route)

    async with AsyncSqliteSaver.from_conn_string("store.db") as saver:
        await saver.setup()
        graph = builder.compile(checkpointer=saver)

        async def play(event: dict) -> dict:
            config = {"configurable": {"thread_id": event["agent"]}, "recursion_limit": 10_000}
            return (await graph.ainvoke({"event": event}, config, durability="sync"))["event"]

        await measure(play)


if __name__ == "__main__":
    uvloop.run(main())
