"""A world in which order matters: the first to pick a tree gets its fruit, and one tree ripens a tick."""

from msgspec import Struct

from contracts.errors import Rejected
from contracts.spec import Agent
from contracts.world import Action, Event, World


class Pick(Action):
    tree: int


class Picked(Event):
    tree: int
    weight: int


class Ripened(Event):
    tree: int


class Trees(Struct):
    ripe: list[bool]
    baskets: dict[str, int]


class Orchard(World[Trees]):
    actions = (Pick,)
    events = (Picked, Ripened)

    def initial(self, context):
        return Trees([True, True], dict.fromkeys(context.agents, 0))

    def observe(self, state, actor_id):
        return {"ripe": state.ripe, "basket": state.baskets[actor_id]}

    def act(self, state, action, context):
        if not state.ripe[action.tree]:
            raise Rejected("bare", "Nothing is left on it.")
        return [Picked(action.tree, 1 + int(9 * context.rng.random()))]

    def end_tick(self, state, context):
        return [Ripened(int(2 * context.rng.random()))]

    def evolve(self, state, event, actor_id):
        state.ripe[event.tree] = isinstance(event, Ripened)
        if isinstance(event, Picked):
            state.baskets[actor_id] += event.weight
        return state

    def depends_on(self, state, action, actor_id):
        return [action.tree]

    def touches(self, state, event, actor_id):
        return [event.tree]


NAMES = ("ann", "bo", "cy")


def pickers(**options):
    return [Agent(id=name, **options) for name in NAMES]


def pick(observation, rng):
    return "pick", {"tree": rng.randrange(2)}


def pick_or_talk(observation, rng):
    word = rng.choice(["ripe", "basket", "rain", "wasps"])
    return rng.choice(
        [
            pick(observation, rng),
            ("send_message", {"to": rng.choice([*NAMES, "all", "nobody"]), "text": word}),
            ("remember", {"text": word}),
        ]
    )
