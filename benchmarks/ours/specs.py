"""A case as a RunSpec."""

import hortus
from benchmarks import prompts
from benchmarks.cases import Case
from benchmarks.ours.walk import Walk, Walker, WalkWithNotes
from hortus.worlds.garden import Garden
from tests.hortus.api.shop import BUYER, Market

ALONE = {"history": 0, "memory": 0, "messages": False}  # The peers' agents have none of these either.


def loop(case: Case, policy: hortus.Model | None = None) -> hortus.RunSpec:
    policy = policy or Walker(case.latency_s)
    return _spec(case, Walk(turns=case.ticks), policy=policy, **ALONE)


def loop_over_http(case: Case, model_url: str) -> hortus.RunSpec:
    world, policy = WalkWithNotes(turns=case.ticks), language_model(model_url)
    return _spec(case, world, policy=policy, instructions=prompts.INSTRUCTIONS, **ALONE)


def language_model(model_url: str) -> str:
    return f"openai://{prompts.MODEL}?api_base={model_url}"


def garden(case: Case) -> hortus.RunSpec:
    return _spec(case, Garden(), policy="fake://", history=3)


def market(case: Case) -> hortus.RunSpec:
    world = Market(starting_cash=10**9)  # No purchase is refused, so every size does the same work.
    return _spec(case, world, policy=BUYER, instructions="Trade with care.")


def _spec(case: Case, world: hortus.World, **traits: object) -> hortus.RunSpec:
    agents = [hortus.Agent(f"a{seat}", **traits) for seat in range(case.agents)]
    return hortus.RunSpec(world=world, agents=agents, max_ticks=case.ticks)


BY_WORLD = {"loop": loop, "garden": garden, "market": market}
