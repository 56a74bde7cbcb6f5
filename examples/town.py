"""A rumour goes round a town. One resident knows where the party is, and each can tell only a neighbour.

A message is shown only once, so residents `remember` what they hear.
Run it with `python examples/town.py`.
"""

from msgspec import Struct

import hortus

NAMES = ("ada", "bo", "cleo", "dev", "eli", "fay")
PLACES = ("mill", "bakery", "harbour", "library")
RUMOUR = "The party is at the "


class State(Struct):
    party: str
    street: list[str]
    whereabouts: dict[str, str]


class Go(hortus.Action):
    """Walk to a place in town."""

    place: str


class Arrived(hortus.Event):
    place: str


class Town(hortus.World[State]):
    actions = (Go,)
    events = (Arrived,)

    def initial(self, context: hortus.Context) -> State:
        return State(context.rng.choice(PLACES), list(context.agents), dict.fromkeys(context.agents, "home"))

    def observe(self, state: State, actor_id: str) -> dict[str, str]:
        house = state.street.index(actor_id)
        view = {"at": state.whereabouts[actor_id], "neighbour": state.street[(house + 1) % len(state.street)]}
        if house == 0:
            view["notice"] = RUMOUR + state.party
        return view

    def act(self, state: State, action: Go, context: hortus.Context) -> list[Arrived]:
        if action.place not in PLACES:
            raise hortus.Rejected("no_such_place", f"The town has: {', '.join(PLACES)}.")
        return [Arrived(action.place)]

    def evolve(self, state: State, event: Arrived, actor_id: str) -> State:
        state.whereabouts[actor_id] = event.place
        return state

    def done(self, state: State) -> bool:
        return all(place == state.party for place in state.whereabouts.values())


class Gossip:
    """Remembers the rumour, walks to the party, and tells a neighbour from there."""

    async def decide(self, observation: hortus.Observation) -> hortus.Decision:
        view = observation.view
        if observation.memories:
            rumour = observation.memories[0].text
            party = rumour.removeprefix(RUMOUR)
            if view["at"] != party:
                return hortus.Decision(goal="Join the party", action="go", arguments={"place": party})
            message = {"to": view["neighbour"], "text": rumour}
            return hortus.Decision(goal="Spread the word", action="send_message", arguments=message)
        for news in (view.get("notice", ""), *(message.text for message in observation.messages)):
            if news.startswith(RUMOUR):
                return hortus.Decision(goal="Keep the news", action="remember", arguments={"text": news})
        return hortus.Decision(action="wait", reason="No news")


def spec(names: tuple[str, ...] = NAMES, seed: int = 1) -> hortus.RunSpec:
    instructions = "Find out where the party is, go there, and tell your neighbour."
    agents = [hortus.Agent(name, policy=Gossip, instructions=instructions) for name in names]
    return hortus.RunSpec(world=Town(), agents=agents, seed=seed, max_ticks=10 * len(names))


if __name__ == "__main__":
    state = hortus.run(spec(), name="town", if_exists="resume").state
    guests = [name for name, place in state.whereabouts.items() if place == state.party]
    print(f"{RUMOUR}{state.party}. The guests: {', '.join(guests)}.")
