"""Nim: two players take turns to remove stones from one heap, and whoever takes the last stone wins.

`active` says whose turn it is, and `done` ends the run. Run it with `python examples/nim.py`.
"""

from msgspec import Struct

import hortus


class State(Struct):
    heaps: list[int]
    turns: int = 0
    winner: str | None = None


class Take(hortus.Action):
    """Take one or more stones from a heap. The first heap is number 0."""

    heap: int
    stones: int


class Took(hortus.Event):
    heap: int
    stones: int


class Nim(hortus.World[State]):
    heaps: tuple[int, ...] = (3, 5, 8)

    actions = (Take,)
    events = (Took,)

    def initial(self, context: hortus.Context) -> State:
        return State(list(self.heaps))

    def active(self, state: State, context: hortus.Context) -> list[str]:
        return [context.agents[state.turns % len(context.agents)]]

    def observe(self, state: State, actor_id: str) -> dict[str, list[int]]:
        return {"heaps": state.heaps}

    def act(self, state: State, action: Take, context: hortus.Context) -> list[Took]:
        if not 0 <= action.heap < len(state.heaps):
            raise hortus.Rejected("no_such_heap")
        if not 1 <= action.stones <= state.heaps[action.heap]:
            raise hortus.Rejected("bad_count", f"That heap has {state.heaps[action.heap]} stones.")
        return [Took(action.heap, action.stones)]

    def evolve(self, state: State, event: Took, actor_id: str) -> State:
        state.heaps[event.heap] -= event.stones
        state.turns += 1
        if not any(state.heaps):
            state.winner = actor_id
        return state

    def done(self, state: State) -> bool:
        return state.winner is not None

    def draw(self, state: State) -> str:
        return "\n".join(f"{number}: {'o' * stones}" for number, stones in enumerate(state.heaps))


def take(heap: int, stones: int, reason: str) -> hortus.Decision:
    arguments = {"heap": heap, "stones": stones}
    return hortus.Decision(goal="Take the last stone", action="take", arguments=arguments, reason=reason)


class Timid:
    async def decide(self, observation: hortus.Observation) -> hortus.Decision:
        heaps = observation.view["heaps"]
        return take(heaps.index(max(heaps)), 1, "One stone from the largest heap risks least")


class Expert(Timid):
    async def decide(self, observation: hortus.Observation) -> hortus.Decision:
        heaps = observation.view["heaps"]
        balance = 0
        for stones in heaps:
            balance ^= stones
        for heap, stones in enumerate(heaps):
            if stones ^ balance < stones:
                return take(heap, stones - (stones ^ balance), "Heaps that XOR to zero lose")
        return await super().decide(observation)


def spec(heaps: tuple[int, ...] = (3, 5, 8)) -> hortus.RunSpec:
    players = [hortus.Agent("timid", policy=Timid), hortus.Agent("expert", policy=Expert)]
    return hortus.RunSpec(world=Nim(heaps), agents=players)


if __name__ == "__main__":
    state = hortus.run(spec(), name="nim", if_exists="resume").state
    print(f"{state.winner} wins after {state.turns} turns.")
