"""A researcher's script, and a model that keeps its own bill and never says the same twice."""

import itertools
import json

from tests.support.scripted_model import ScriptedModel

SCRIPT = """
import json, os, sys, warnings
from dataclasses import dataclass

import hortus

MODEL = "{uri}"


class Say(hortus.Action):
    text: str


class Spoke(hortus.Event):
    text: str


class Room(hortus.World[list]):
    size: int = 1
    actions, events = (Say,), (Spoke,)

    def initial(self, context):
        return []

    def observe(self, state, actor_id):
        return {{"heard": state[-2:], "size": self.size}}

    def act(self, state, action, context):
        return [Spoke(action.text)]

    def evolve(self, state, event, actor_id):
        return [*state, event.text]

    def metrics(self, state):
        return {{"said": len(state) * self.size}}


async def talk(observation, turn: hortus.Turn):
    thought = await turn.ask(MODEL, f"Think about {{observation.view}}", name="think")
    closing = "Say goodbey" if observation.tick == 2 else "Say something"
    text = await turn.ask(MODEL, f"{{closing}}, given {{thought}}", name="say")
    return hortus.Decision(action="say", arguments={{"text": text}})


@dataclass
class Trust:
    level: int
    why: str = "none given"


def room(size):
    return hortus.RunSpec(world=Room(size), agents=[hortus.Agent(name, talk) for name in "ab"], max_ticks=3)


options = {{"grid": {{"size": [1, 2]}}, "seeds": [0, 1], "cache": True}} | eval(sys.argv[1])
study = hortus.study("rooms", room, **options)
print(json.dumps(eval(sys.argv[2])))
"""
CALLS_PER_EPISODE = 12
USD_PER_CALL = 100 * 1e-4


class BillingModel(ScriptedModel):
    def __init__(self):
        super().__init__()
        numbers = itertools.count()
        self.script(
            lambda it: json.dumps({"level": next(numbers)}) if it.schema else f"reply {next(numbers)}"
        )
        self._billed = 0

    def priced_uri(self):
        return self.uri(input_cost_per_token=1e-4, output_cost_per_token=0)

    def bill(self):
        """The number of requests since the last bill."""
        new, self._billed = len(self.requests) - self._billed, len(self.requests)
        return new


class Researcher:
    def __init__(self, project, model):
        self.project = project
        self.script = project.write("rooms.py", SCRIPT.format(uri=model.priced_uri()))

    def start(self, shown="None", **options):
        given = ", ".join(f"{key!r}: {value}" for key, value in options.items())
        return self.project.start_python("rooms.py", f"{{{given}}}", shown)

    def __call__(self, shown="None", **options):
        """Runs the script. Each option, and what it is to print, is Python source."""
        self.last = self.start(shown, **options).wait(0)
        return json.loads(self.last.stdout)

    def edit(self, old, new):
        text = self.script.read_text()
        assert old in text
        self.script.write_text(text.replace(old, new))
