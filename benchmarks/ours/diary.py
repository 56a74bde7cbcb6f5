"""A run with views of 6 kB and replies of 1 kB: `python -m benchmarks.ours.diary NAME TICKS MODEL_URL`."""

import sys

from msgspec import Struct

import hortus
from benchmarks import prompts

AGENTS = 100
REMARKS_PER_VIEW = 12


class State(Struct):
    entries: dict[str, int]


class Write(hortus.Action):
    """Write today's entry."""

    text: str


class Written(hortus.Event):
    text: str


class Diary(hortus.World[State]):
    """No view is like another. The log keeps what each agent wrote, as that of a world of talkers does."""

    actions = (Write,)
    events = (Written,)

    def initial(self, context):
        return State(dict.fromkeys(context.agents, 0))

    def observe(self, state, actor_id):
        day = state.entries[actor_id]
        return {"news": [prompts.remark(f"{actor_id}:{day}:{item}") for item in range(REMARKS_PER_VIEW)]}

    def act(self, state, action, context):
        return [Written(action.text)]

    def evolve(self, state, event, actor_id):
        state.entries[actor_id] += 1
        return state


def play(name: str, ticks: int, model_url: str) -> None:
    policy = f"openai://{prompts.MODEL}?api_base={model_url}"
    agents = [
        hortus.Agent(f"a{seat}", policy=policy, history=0, memory=0, messages=False) for seat in range(AGENTS)
    ]
    run = hortus.run(hortus.RunSpec(world=Diary(), agents=agents, max_ticks=ticks), name=name, progress=False)
    assert (run.status, run.decisions) == ("finished", AGENTS * ticks), run


if __name__ == "__main__":
    play(sys.argv[1], int(sys.argv[2]), sys.argv[3])
