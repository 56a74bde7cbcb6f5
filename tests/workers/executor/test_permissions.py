"""An agent may do what its `tools` say, whatever its policy asks for."""

import hortus
from tests.workers.executor.kit import agent, call, play, results, traces


class Look(hortus.Action):
    pass


class Burn(hortus.Action):
    pass


class Library(hortus.World[int]):
    actions = (Look, Burn)

    def initial(self, context):
        return 0

    def observe(self, state, actor_id):
        return {}

    def act(self, state, action, context):
        return []


def test_another_agents_tool_is_not_permitted():
    callers = []

    def pay(context: hortus.ToolContext):
        callers.append(context.actor_id)

    seen = results(play(agent("ann", [pay], call("pay")), agent("bo", [], call("pay"))))
    assert (seen["ann"].status, seen["bo"].code, callers) == ("ok", "not_permitted", ["ann"])


def test_listing_actions_restricts_an_agent_to_them_and_listing_only_tools_does_not():
    def pay(): ...

    run = play(agent("ann", [Look, pay], call("burn")), agent("bo", [pay], call("burn")), world=Library())
    assert {name: seen.code for name, seen in results(run).items()} == {"ann": "not_permitted", "bo": None}
    shown = {
        trace.observation.actor_id: {tool.name for tool in trace.observation.tools} for trace in traces(run)
    }
    assert shown["bo"] - shown["ann"] == {"burn"}
