"""A user's market. Tests import it, and copy it into projects as the top of a script."""

from msgspec import Struct

import hortus


class State(Struct):
    cash: dict[str, int]
    price: int = 100


class Buy(hortus.Action):
    """Buy shares at the current price."""

    shares: int


class Bought(hortus.Event):
    cost: int


class Market(hortus.World[State]):
    starting_cash: int = 1000
    actions = (Buy,)
    events = (Bought,)

    def initial(self, context):
        return State(dict.fromkeys(context.agents, self.starting_cash))

    def observe(self, state, actor_id):
        return {"price": state.price, "cash": state.cash[actor_id]}

    def act(self, state, action, context):
        cost = action.shares * state.price
        if not 0 < cost <= state.cash[context.actor_id]:
            raise hortus.Rejected("cannot_afford")
        return [Bought(cost=cost)]

    def evolve(self, state, event, actor_id):
        state.cash[actor_id] -= event.cost
        state.price += 1
        return state


BUY = hortus.Decision(goal="Own shares", action="buy", arguments={"shares": 1}, reason="Cheap")
BUYER = hortus.FakeModel(script=[BUY])


def market(policy=BUYER, traders=3, world=None, max_ticks=12, mode="lockstep", **agent):
    agents = [hortus.Agent(f"t{i}", policy=policy, **agent) for i in range(traders)]
    return hortus.RunSpec(world=world or Market(), agents=agents, seed=7, max_ticks=max_ticks, mode=mode)
