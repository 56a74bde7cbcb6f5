"""A market for one share. Buying lifts the price, selling lowers it, and news moves it each tick.

Bargain hunters trade against agents that act at random. Run it with `python examples/market.py`.
"""

from typing import Annotated

from msgspec import Meta, Struct

import hortus

FAIR_PRICE = 100


class Account(Struct):
    cash: int
    shares: int


class State(Struct):
    accounts: dict[str, Account]
    price: int = FAIR_PRICE


class Trade(hortus.Action):
    """Buy shares at the current price, or sell them with a negative number."""

    shares: Annotated[int, Meta(ge=-3, le=3)]


class Traded(hortus.Event):
    shares: int
    price: int


class NewsCame(hortus.Event):
    change: int


class Market(hortus.World[State]):
    starting_cash: int = 1000
    starting_shares: int = 10

    actions = (Trade,)
    events = (Traded, NewsCame)

    def initial(self, context: hortus.Context) -> State:
        return State({agent: Account(self.starting_cash, self.starting_shares) for agent in context.agents})

    def observe(self, state: State, actor_id: str) -> dict[str, int]:
        account = state.accounts[actor_id]
        return {"price": state.price, "cash": account.cash, "shares": account.shares}

    def act(self, state: State, action: Trade, context: hortus.Context) -> list[Traded]:
        account = state.accounts[context.actor_id]
        if action.shares * state.price > account.cash:
            raise hortus.Rejected("cannot_afford")
        if -action.shares > account.shares:
            raise hortus.Rejected("too_few_shares")
        return [Traded(action.shares, state.price)]

    def end_tick(self, state: State, context: hortus.Context) -> list[NewsCame]:
        return [NewsCame(context.rng.randint(-5, 5))]

    def evolve(self, state: State, event: Traded | NewsCame, actor_id: str) -> State:
        if isinstance(event, Traded):
            state.accounts[actor_id].cash -= event.shares * event.price
            state.accounts[actor_id].shares += event.shares
        state.price = max(state.price + (event.shares if isinstance(event, Traded) else event.change), 1)
        return state

    def reward(self, state: State, actor_id: str) -> float:
        """The profit so far, with shares at their fair price."""
        account = state.accounts[actor_id]
        return account.cash - self.starting_cash + (account.shares - self.starting_shares) * FAIR_PRICE

    def metrics(self, state: State) -> dict[str, float]:
        return {"price": state.price}


class BargainHunter:
    async def decide(self, observation: hortus.Observation) -> hortus.Decision:
        gap = FAIR_PRICE - observation.view["price"]
        if abs(gap) < 5:
            return hortus.Decision(action="wait", reason="The price is about fair")
        shares, reason = (1, "Cheap") if gap > 0 else (-1, "Dear")
        return hortus.Decision(goal="Profit", action="trade", arguments={"shares": shares}, reason=reason)


def spec(hunters: int = 4, gamblers: int = 16, ticks: int = 50) -> hortus.RunSpec:
    agents = [hortus.Agent(f"hunter{i}", policy=BargainHunter) for i in range(hunters)]
    agents += [hortus.Agent(f"gambler{i}", policy="random://") for i in range(gamblers)]
    return hortus.RunSpec(world=Market(), agents=agents, seed=7, max_ticks=ticks)


if __name__ == "__main__":
    state = hortus.run(spec(), name="market", if_exists="resume").state
    profits = {agent: Market().reward(state, agent) for agent in state.accounts}
    print(f"The price closed at {state.price}. The best traders:")
    for agent in sorted(profits, key=profits.__getitem__, reverse=True)[:5]:
        print(f"  {agent:10} {profits[agent]:+}")
