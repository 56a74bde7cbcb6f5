"""What the agents in this folder share. Each is written as a user would, and finds its model by the environment."""

import hortus

GPT, CLAUDE = "gpt-4o-mini", "claude-haiku-4-5"
CALLS = []


@hortus.tool(effect="pure")
def fish_price(market: str, context: hortus.ToolContext, grade: int = 1) -> str:
    """What a ton fetches."""
    CALLS.append(market)
    return str(1000 + len(market) * grade)


@hortus.tool(approval=True)
def buy_permit(market: str) -> str:
    """Buy a permit, and get its number."""
    CALLS.append(market)
    return str(1000 + len(market))


def tool_of(observation, turn):
    """The one that this agent has."""
    names = [tool.name for tool in observation.tools]
    return turn.tool(buy_permit if "buy_permit" in names else fish_price)


def question(observation):
    return f"You are {observation.actor_id}. How many tons do you take? {observation.view}"


def harvest(tons):
    return hortus.Decision(action="harvest", arguments={"tons": int(tons)})
