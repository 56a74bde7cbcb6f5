"""The arena: a garden in which each drink empties a pond, and water is slow to come back."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

from hortus import Context, Event, InvalidInput
from hortus.worlds.garden import Drink, Garden, GardenState, Move
from hortus.worlds.terrain import DRY, WATER


class Drained(Event):
    """The actor drank the pond at x, y dry."""

    x: int
    y: int


class Refilled(Event):
    """The pond at x, y has water again."""

    x: int
    y: int


class Arena(Garden):
    """Agents compete for scarce water.

    regrowth: the chance, each tick, that a dry pond fills again.
    """

    walls: float = 0.08
    water: float = 0.025
    regrowth: float = 0.08

    rules_version: ClassVar[int] = 1
    events = (*Garden.events, Drained, Refilled)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.regrowth, int | float) and 0 <= self.regrowth <= 1):
            raise InvalidInput(
                "bad_garden", f"An arena's regrowth cannot be {self.regrowth!r}. Give a chance from 0 to 1."
            )

    def act(self, state: GardenState, action: Move | Drink, context: Context) -> list[Event]:
        events = super().act(state, action, context)
        if isinstance(action, Drink):
            pond = next(cell for cell in _beside(state, context.actor_id) if state.at(*cell) == WATER)
            events.append(Drained(*pond))
        return events

    def evolve(self, state: GardenState, event: Any, actor_id: str) -> GardenState:
        if not isinstance(event, Drained | Refilled):
            return super().evolve(state, event, actor_id)
        state.put(event.x, event.y, DRY if isinstance(event, Drained) else WATER)
        return state

    def end_tick(self, state: GardenState, context: Context) -> list[Event]:
        dry_rows = ((y, row) for y, row in enumerate(state.rows) if DRY in row)
        dry = ((pond.start(), y) for y, row in dry_rows for pond in re.finditer(DRY, row))
        refills = [Refilled(x, y) for x, y in dry if context.rng.random() < self.regrowth]
        return [*refills, *super().end_tick(state, context)]

    def metrics(self, state: GardenState) -> dict[str, float]:
        return super().metrics(state) | {"water": sum(row.count(WATER) for row in state.rows)}

    def depends_on(self, state: GardenState, action: Move | Drink, actor_id: str) -> Sequence[Hashable]:
        if isinstance(action, Drink):
            ponds = (cell for cell in _beside(state, actor_id) if state.at(*cell) in (WATER, DRY))
            return actor_id, *ponds
        return super().depends_on(state, action, actor_id)

    def touches(self, state: GardenState, event: Any, actor_id: str) -> Sequence[Hashable]:
        if isinstance(event, Drained | Refilled):
            return ((event.x, event.y),)
        return super().touches(state, event, actor_id)


def _beside(state: GardenState, actor_id: str) -> list[tuple[int, int]]:
    agent = state.agents[actor_id]
    return [(agent.x + dx, agent.y + dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
