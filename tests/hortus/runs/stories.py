"""Runs for these tests, and ways to compare them."""

from pathlib import Path

import msgspec

import hortus
from contracts import ids
from contracts.model import Completion
from hortus.worlds.garden import Garden
from tests.hortus.runs import village

VILLAGE_RECIPE = f"""{Path(village.__file__).read_text()}

def small() -> hortus.RunSpec:
    return village()
"""


def do(action, **arguments):
    return hortus.Decision(action=action, arguments=arguments)


def scripted(*decisions):
    return hortus.FakeModel(script=decisions)


def play(spec, **options):
    return hortus.testing.run(spec, check=False, **options)


def in_garden(policy="fake://", *, mode="lockstep", seed=7, agents=3, max_ticks=6):
    gardeners = [hortus.Agent(f"g{seat}", policy=policy) for seat in range(agents)]
    return hortus.RunSpec(world=Garden(), agents=gardeners, seed=seed, mode=mode, max_ticks=max_ticks)


def story(run, *, before_tick=None):
    events = (event for event in run.events() if before_tick is None or event.tick < before_tick)
    return [(event.tick, event.actor_id, event.kind, event.payload) for event in events]


def traces(run, *, before_tick=None):
    """All the evidence, less the run's name and uid. Every id in it must be the run's own."""
    events = (event for event in run.events() if before_tick is None or event.tick < before_tick)
    requests = dict.fromkeys(event.request_id for event in events if event.actor_id != ids.WORLD)
    found = [msgspec.structs.replace(run.trace(request_id), run="") for request_id in requests]
    return msgspec.json.decode(msgspec.json.encode(found).replace(run.uid.encode(), b"UID"))


@hortus.tool(effect="pure")
def almanac(day: int) -> str:
    """What the almanac says."""
    return f"Day {day} is fine"


class Oracle(msgspec.Struct):
    """A language model whose first reply of each turn cannot be read."""

    is_lucid: bool = True

    def check(self, *, needs_price):
        pass

    async def complete(self, chat, *, schema, seed):
        reply = '{"goal": "Eat", "reason": "Hunger", "action": "harvest", "arguments": {}}'
        is_readable = self.is_lucid and len(chat) > 2
        return Completion(text=reply if is_readable else "Hm", tokens_in=100, tokens_out=10, cost_usd=0.25)


def busy_village():
    """Messages, memories, an outside tool, a language model, an approval and input."""
    ann = scripted(
        do("post"),
        do("send_message", to="bob", text="Rain is coming"),
        do("remember", text="Bob knows"),
        do("almanac", day=3),
        do("harvest"),
    )
    agents = [
        hortus.Agent("ann", policy=ann, tools=[almanac, post]),
        hortus.Agent("bob", policy=Oracle(), instructions="Farm with care."),
    ]
    run = play(hortus.RunSpec(world=village.Village(), agents=agents, max_ticks=6))
    run.send("ann", "A letter", key="letter")
    run.approve(run.waiting[0].id)
    return run.resume(progress=False)


@hortus.tool(approval=True)
def post() -> str:
    """Send the mail coach."""
    return "It left"
