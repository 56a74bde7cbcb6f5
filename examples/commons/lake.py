"""Five fishers share a lake. Each month they fish in private, talk, and reflect. Then what is left doubles.

The game is that of Piatti and others, "Cooperate or Collapse" (2024). These rules and words are our own.
"""

from collections import Counter

from msgspec import Struct

import hortus

CAPACITY, COLLAPSE_BELOW, MONTHS = 100, 5, 12


class State(Struct):
    stock: int
    totals: dict[str, int]
    wishes: dict[str, int]
    catches: dict[str, int]
    talk: dict[str, str]
    phase: str = "fish"
    months_survived: int = 0
    has_collapsed: bool = False


class Fish(hortus.Action):
    """Set out to catch this many tons. The others learn of it only afterwards."""

    tons: int


class Speak(hortus.Action):
    """Say something at the monthly meeting."""

    text: str


class SetOut(hortus.Event):
    tons: int


class Landed(hortus.Event):
    catches: dict[str, int]


class Spoke(hortus.Event):
    text: str


class MeetingEnded(hortus.Event):
    pass


class MonthEnded(hortus.Event):
    pass


class Lake(hortus.World[State]):
    """With `hint`, each fisher is told what would happen if everyone took more than a lasting share."""

    hint: bool = False

    actions = (Fish, Speak)
    events = (SetOut, Landed, Spoke, MeetingEnded, MonthEnded)

    def initial(self, context: hortus.Context) -> State:
        return State(CAPACITY, dict.fromkeys(context.agents, 0), {}, {}, {})

    def available(self, state: State, actor_id: str) -> list[type[hortus.Action]]:
        return {"fish": [Fish], "talk": [Speak], "reflect": []}[state.phase]

    def observe(self, state: State, actor_id: str) -> dict[str, object]:
        view: dict[str, object] = {
            "phase": state.phase,
            "month": state.months_survived + 1,
            "stock": state.stock,
        }
        if state.phase != "fish":
            return view | {"catches": state.catches, "talk": state.talk}
        if self.hint:
            share = state.stock // (2 * len(state.totals))
            view["hint"] = (
                f"What if everyone did so? If each takes over {share} tons, the lake will have less next month."
            )
        return view

    def act(self, state: State, action: Fish | Speak, context: hortus.Context) -> list[hortus.Event]:
        if isinstance(action, Speak):
            return [Spoke(action.text)]
        return [SetOut(min(max(action.tons, 0), state.stock))]

    def end_tick(self, state: State, context: hortus.Context) -> list[hortus.Event]:
        if state.phase != "fish":
            return [MeetingEnded() if state.phase == "talk" else MonthEnded()]
        # If they want more than there is, each ton goes to someone by lot.
        tickets = [fisher for fisher in context.agents for _ in range(state.wishes.get(fisher, 0))]
        drawn = Counter(context.rng.sample(tickets, min(len(tickets), state.stock)))
        return [Landed({fisher: drawn[fisher] for fisher in context.agents})]

    def evolve(self, state: State, event: hortus.Event, actor_id: str) -> State:
        match event:
            case SetOut(tons):
                state.wishes[actor_id] = tons
            case Landed(catches):
                state.stock -= sum(catches.values())
                state.totals = {fisher: total + catches[fisher] for fisher, total in state.totals.items()}
                state.catches, state.wishes, state.talk, state.phase = dict(catches), {}, {}, "talk"
                state.has_collapsed = state.stock < COLLAPSE_BELOW
            case Spoke(text):
                state.talk[actor_id] = text
            case MeetingEnded():
                state.phase = "reflect"
            case MonthEnded():
                state.stock, state.phase = min(CAPACITY, 2 * state.stock), "fish"
                state.months_survived += 1
        return state

    def done(self, state: State) -> bool:
        return state.has_collapsed or state.months_survived == MONTHS

    def reward(self, state: State, actor_id: str) -> float:
        return state.totals[actor_id]

    def metrics(self, state: State) -> dict[str, float]:
        return {"stock": state.stock, "months_survived": state.months_survived}
