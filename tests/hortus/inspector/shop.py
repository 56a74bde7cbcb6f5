"""A user's file: `python shop.py SPEC NAME [TEXT]` plays one of its specs."""

import os
import sys

from msgspec import Struct

import hortus

PRICE = 1
folded = 0


class State(Struct):
    till: int = 0
    sign: str = ""


class Buy(hortus.Action):
    """Buy this many things, and write on the sign."""

    count: int = 1
    sign: str = ""


class Bought(hortus.Event):
    sign: str


class Shop(hortus.World[State]):
    actions = (Buy,)
    events = (Bought,)

    def initial(self, context):
        return State()

    def observe(self, state, actor_id):
        return {"sign": state.sign, "account": 2**63 - 1}

    def act(self, state, action, context):
        return [Bought(action.sign)] * action.count

    def evolve(self, state, event, actor_id):
        global folded
        folded += 1
        return State(state.till + PRICE, event.sign)

    def metrics(self, state):
        return {"till": state.till}


class Counting(Shop):
    def draw(self, state):
        """Tells how much work this process has done."""
        return f"{state.till} {folded}"


class Stuck(Shop):
    def draw(self, state):
        while state.till == 1:
            pass
        return f"{100 // state.till} percent"


@hortus.tool(approval=True)
def refund(note: str) -> str:
    """Pay back."""
    return "paid"


@hortus.tool()
def wire(note: str) -> str:
    """Send money, and never tell whether it went."""
    os._exit(1)


def doing(action, reason="", **arguments):
    decision = hortus.Decision(goal=reason, action=action, arguments=arguments, reason=reason)
    return hortus.FakeModel(script=[decision])


def spec(kind, text=""):
    buyers = [hortus.Agent(name, policy=doing("buy", text, sign=text)) for name in ("ann", "bob")]
    if kind == "shop":
        return hortus.RunSpec(world=Shop(), agents=buyers, max_ticks=3)
    if kind == "stuck":
        return hortus.RunSpec(world=Stuck(), agents=buyers[:1], max_ticks=4)
    if kind == "long":
        crowd = hortus.Agent("crowd", policy=doing("buy", count=400))
        return hortus.RunSpec(world=Counting(), agents=[crowd], max_ticks=140)
    tools = {"ann": refund, "bob": refund, "cy": wire}
    clerks = [
        hortus.Agent(name, doing(tool.function.__name__, "The customer is right", note=text), tools=[tool])
        for name, tool in tools.items()
    ]
    return hortus.RunSpec(agents=clerks, max_ticks=1)


if __name__ == "__main__":
    kind, name, *text = sys.argv[1:]
    limits = hortus.Limits(world_timeout_s=2) if kind == "stuck" else hortus.Limits()
    hortus.run(spec(kind, *text), name=name, limits=limits, progress=False)
