"""A user's world whose fields show in what agents see, in what they get, and in what the world does itself."""

from msgspec import Struct

import hortus


class State(Struct):
    grain: dict[str, int]


class Harvest(hortus.Action):
    """Bring in grain."""


class Toiled(hortus.Event):
    pass


class Harvested(hortus.Event):
    sacks: int


class Feasted(hortus.Event):
    pass


class Rained(hortus.Event):
    millimetres: int


class Village(hortus.World[State]):
    stock: int = 0
    crop: int = 1
    tithe: int = 0
    rain: int = 1
    feasts: bool = False
    sky: str = "clear"
    actions = (Harvest,)
    events = (Toiled, Harvested, Feasted, Rained)

    def initial(self, context):
        return State(dict.fromkeys(context.agents, self.stock))

    def observe(self, state, actor_id):
        return {"sky": self.sky, "grain": state.grain[actor_id]}

    def act(self, state, action, context):
        return [Toiled(), Harvested(self.crop), *[Feasted()] * self.feasts]

    def end_tick(self, state, context):
        return [Rained(self.rain)]

    def evolve(self, state, event, actor_id):
        if isinstance(event, Harvested):
            state.grain[actor_id] += event.sacks - self.tithe
        return state

    def depends_on(self, state, action, actor_id):
        return [actor_id]

    def touches(self, state, event, actor_id):
        return [actor_id]


class Farmer:
    async def decide(self, observation):
        return hortus.Decision(action="harvest" if observation.view["sky"] == "clear" else "wait")


def village(policy=Farmer, *, names=("ann", "bob", "cy", "di"), mode="lockstep", max_ticks=6, **agent):
    agents = [hortus.Agent(name, policy=policy, **agent) for name in names]
    return hortus.RunSpec(world=Village(), agents=agents, seed=7, mode=mode, max_ticks=max_ticks)
