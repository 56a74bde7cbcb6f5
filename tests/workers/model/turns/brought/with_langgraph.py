from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import hortus

from .shared import GPT, harvest, question, tool_of


def _model(observation, turn):
    model = ChatOpenAI(model=GPT, http_client=turn.sync_http_client(), http_async_client=turn.http_client())
    return model.bind_tools([tool_of(observation, turn)])


def _graph(think, tool):
    graph = StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode([tool]))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    return graph.compile()


async def policy(observation, turn: hortus.Turn):
    async def think(state):
        return {"messages": await _model(observation, turn).ainvoke(state["messages"])}

    state = await _graph(think, tool_of(observation, turn)).ainvoke({"messages": question(observation)})
    return harvest(state["messages"][-1].content)


def blocking(observation, turn: hortus.SyncTurn):
    def think(state):
        return {"messages": _model(observation, turn).invoke(state["messages"])}

    state = _graph(think, tool_of(observation, turn)).invoke({"messages": question(observation)})
    return harvest(state["messages"][-1].content)
