"""Turns of several steps: questions in a row and side by side, tools of each kind, and a timer."""

import asyncio
from contextlib import suppress
from random import Random

from contracts.errors import Rejected
from contracts.spec import RunSpec
from tests.simulation import steps
from tests.simulation.orchard import Orchard, pickers
from tests.simulation.scenario import Scenario
from tests.simulation.scenarios.tools import SCENARIO as TOOLS
from tests.simulation.scenarios.tools import fell, forecast, sell, use_a_tool_or_pick
from workers.model.turn import Turn

MODEL = "openai://simulated"


async def think(observation, turn: Turn):
    async def errand():
        with suppress(Rejected):
            chosen = Random(observation.request_id).choice([forecast, sell, sell, fell, None])
            await (turn.tool(chosen)() if chosen else turn.sleep(10))

    first = await turn.ask(MODEL, "Which tree?")
    *others, _ = await asyncio.gather(turn.ask(MODEL, f"Why {first}?"), turn.ask(MODEL, "When?"), errand())
    heard = sorted([first, *others, await turn.ask(MODEL, "And so?")])
    turn.state.setdefault("heard", []).append(heard)
    turn.remember(str(heard))


SCENARIO = Scenario(
    RunSpec(world=Orchard(), agents=pickers(policy=think, tools=[forecast, sell, fell])[:2], max_ticks=2),
    use_a_tool_or_pick,
    faults=TOOLS.faults,
    checks=[*TOOLS.checks, steps.check_costs, steps.check_kept],
    holds=TOOLS.holds,
    attend=TOOLS.attend,
)
