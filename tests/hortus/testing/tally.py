"""A correct world, for tests to spoil one method at a time."""

from msgspec import Struct

import hortus

ADD = hortus.Decision(action="add", arguments={"amount": 1})


class State(Struct):
    total: int = 0
    notes: list[str] = []
    spare: list[str] = []


class Add(hortus.Action):
    amount: int


class Added(hortus.Event):
    amount: int
    note: str = ""


class Tally(hortus.World[State]):
    actions = (Add,)
    events = (Added,)

    def initial(self, context):
        return State()

    def observe(self, state, actor_id):
        return {"total": state.total}

    def act(self, state, action, context):
        if action.amount < 0:
            raise hortus.Rejected("negative", "Add something.")
        return [Added(action.amount)]

    def evolve(self, state, event, actor_id):
        state.total += event.amount
        return state


def spec(world, *, agents=1, ticks=3, script=(ADD,), mode="lockstep", wake="tick"):
    policy = hortus.FakeModel(script=script)
    team = [hortus.Agent(f"a{i}", policy=policy, wake=wake) for i in range(agents)]
    return hortus.RunSpec(world=world, agents=team, max_ticks=ticks, mode=mode)
