"""A user's recipe, with a line of the test's choice in its world or in its policy."""

SOURCE = '''
import asyncio
import ctypes
import os
import signal
import time
from pathlib import Path

from msgspec import Struct

import hortus


def reach(tick):
    """Whether it is time for the test's line."""
    if tick == 2:
        Path(__file__).with_suffix(".reached").touch()
    return tick == 2


class State(Struct):
    total: int = 0


class Add(hortus.Action):
    """Add one to the total."""


class Added(hortus.Event):
    total: int


class Tally(hortus.World[State]):
    actions = (Add,)
    events = (Added,)

    def initial(self, context):
        return State()

    def observe(self, state, actor_id):
        if reach(state.total // 2):
            {observe}
        return state.total

    def act(self, state, action, context):
        if reach(context.tick):
            {act}
        return [Added(total=state.total + 1)]

    def evolve(self, state, event, actor_id):
        return State(event.total)


class Adder:
    async def decide(self, observation):
        if reach(observation.tick):
            {decide}
        return hortus.Decision(goal="Count", action="add", reason="There is more")


def tally() -> hortus.RunSpec:
    agents = [hortus.Agent(name, policy=Adder) for name in ("ann", "bob")]
    return hortus.RunSpec(world=Tally(), agents=agents, max_ticks=4)
'''
TOTAL = 8


def write_tally(project, name="tally", *, observe="pass", act="pass", decide="pass"):
    """Write `NAME.py`. Each line runs in its method at tick 2, once `NAME.reached` has been made."""
    return project.write(f"{name}.py", SOURCE.format(observe=observe, act=act, decide=decide))
