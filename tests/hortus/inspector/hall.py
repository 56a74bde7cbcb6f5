"""A user's file: `python hall.py SPEC NAME [TEXT]` plays one of its specs, in a world where people talk."""

import sys
from enum import Enum
from typing import Annotated

from msgspec import Meta, Struct

import hortus

LONG = 2**53 + 1
SPEECH = "Friends, the lake is nearly empty.\n" + "We must all take less. " * 30 + "That is my last word."


class State(Struct):
    minutes: list[str] = []
    account: int = LONG


class Tone(Enum):
    CALM = "calm"
    ANGRY = "angry"


class Speak(hortus.Action):
    """Address the hall, or one person in it."""

    words: str
    to: str = "all"


class Propose(hortus.Action):
    """Put a quota to the vote."""

    tons: Annotated[int, Meta(ge=1, description="For each boat")]
    tone: Tone
    title: str
    is_urgent: bool = False
    share: float = 0.5
    backers: list[str] = []  # noqa: RUF012
    until: int | None = None


class Spoke(hortus.Event):
    words: str
    to: str
    volume: int = 3


class Hall(hortus.World[State]):
    actions = (Speak, Propose)
    events = (Spoke,)

    def initial(self, context):
        return State()

    def observe(self, state, actor_id):
        return {"speeches": len(state.minutes)}

    def act(self, state, action, context):
        return [Spoke(action.words, action.to)] if isinstance(action, Speak) else []

    def evolve(self, state, event, actor_id):
        return State([*state.minutes, event.words])

    def metrics(self, state):
        count = len(state.minutes)
        return {"share": 0.004 * count / count, "speeches": count, "account": LONG}


@hortus.tool(approval=True)
def fine(boat: str) -> str:
    """Fine a boat."""
    return "fined"


def do(action, reason="", **arguments):
    return hortus.Decision(action=action, arguments=arguments, reason=reason)


async def chair(observation, turn: hortus.Turn):
    turn.state["turns"] = observation.turn + 1
    if observation.turn == 0:
        turn.remember("Bo took too much.")
        return do("speak", "They must know", words=SPEECH)
    return do("send_message", to="bo", text=f"Reminder {observation.turn}")


def bo(observation):
    return do("speak", words="No", to="ann") if observation.turn == 1 else do("wait")


def obedient(observation):
    return do("speak", words=observation.instructions.split()[-1])


async def warden(observation, turn: hortus.Turn):
    thought = await turn.ask(observation.instructions, "Who took too much?", name="think")
    address = observation.instructions.partition("api_base=")[2].partition("&")[0]
    body = {"model": "scripted", "messages": [{"role": "user", "content": "Are you sure?"}]}
    await turn.http_client().post(f"{address}/chat/completions", json=body)
    await turn.tool(fine)(boat="north")
    return do("wait", thought)


def own_prompt(observation):
    return f"There have been {observation.view['speeches']} speeches. What now?"


def spec(kind, text=""):
    agents = {
        "meeting": [hortus.Agent("ann", chair), hortus.Agent("bo", bo), hortus.Agent("cy", bo)],
        "told": [hortus.Agent("ann", obedient, instructions=text)],
        "player": [hortus.Agent("me", "human://", instructions="Be kind.")],
        "warden": [hortus.Agent("ann", warden, instructions=text, tools=[fine])],
        "model": [hortus.Agent("ann", text or "fake://", prompt=own_prompt)],
    }[kind]
    return hortus.RunSpec(world=Hall(), agents=agents, max_ticks=60 if kind == "meeting" else 2)


if __name__ == "__main__":
    kind, name, *text = sys.argv[1:]
    hortus.run(spec(kind, *text), name=name, progress=False)
