"""Outside tools of each kind beside the world's own actions, and a person who answers their holds."""

from contracts.spec import RunSpec
from contracts.tools import tool
from tests.simulation import tools
from tests.simulation.orchard import Orchard, pick, pickers
from tests.simulation.scenario import Scenario

INSTANT_S = 1e-6  # A simulated tool either never yields or never returns, so real time decides nothing.


@tool(effect="pure", timeout=INSTANT_S)
def forecast():
    return "rain"


@tool(timeout=INSTANT_S)
def sell():
    return "sold"


@tool(timeout=INSTANT_S, approval=True)
def fell():
    return "felled"


def use_a_tool_or_pick(observation, rng):
    return rng.choice([("forecast", {}), ("sell", {}), ("sell", {}), ("fell", {}), pick(observation, rng)])


SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(tools=[forecast, sell, fell]), max_ticks=2),
    use_a_tool_or_pick,
    faults=[tools.flaky_tool, tools.hasty_answer, tools.repeated_answer],
    checks=[tools.check_effects],
    holds=["needs_approval", "in_doubt", "tool_timeout", "tool_cut_off"],
    attend=tools.answer_a_hold,
)
