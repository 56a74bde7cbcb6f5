"""The garden: agents roam between hedges, grow thirsty, and look for a pond to drink from."""

from collections.abc import Hashable, Sequence
from math import isqrt
from typing import ClassVar, Literal, TypedDict

from msgspec import Struct

from hortus import Action, Context, Event, InvalidInput, Rejected, World
from hortus.worlds.terrain import AGENT, DRY, GROUND, WALL, WATER, Terrain

THIRSTY_AT = 12
COST_OF_A_THIRSTY_TICK = 0.1
OTHER_AGENT = "o"

MIN_SIDE = 2
MAX_SIDE = 4_000
MAX_CELLS = 5_000_000
MAX_SIGHT = 50
MAX_BLOCKED = 0.6

_OBSTACLES = {
    WALL: ("wall", "A wall is in the way."),
    WATER: ("water", "Water is in the way. Drink from beside it."),
    DRY: ("dry_pond", "A dry pond is in the way."),
    AGENT: ("occupied", "Another agent stands there."),
}


class Move(Action):
    """Step to a neighbouring ground cell: dx 1 is east (right), dy 1 is south (down).

    On your map you are @, in the middle; . is ground, # a wall, ~ water and o another agent.
    """

    dx: Literal[-1, 0, 1]
    dy: Literal[-1, 0, 1]


class Drink(Action):
    """Drink, when you are thirsty and water (~) is in one of the eight cells round you."""


class MoveOk(Event):
    """The actor now stands at x, y."""

    x: int
    y: int


class Drank(Event):
    """The actor quenched this much thirst."""

    thirst: int


class TimePassed(Event):
    """Everyone grew thirstier by one."""


class Gardener(Struct):
    """One agent. `thirsty_ticks` counts only up to its last drink. Later ones are computed from the time."""

    x: int
    y: int
    drank_at: int = -THIRSTY_AT
    drinks: int = 0
    thirsty_ticks: int = 0


class GardenState(Struct):
    """`rows` is the map from north to south. It includes the agents, so that a view takes only a few slices."""

    rows: list[str]
    agents: dict[str, Gardener]
    time: int = 0

    def thirst(self, agent: Gardener) -> int:
        return self.time - agent.drank_at

    def at(self, x: int, y: int) -> str:
        inside = 0 <= y < len(self.rows) and 0 <= x < len(self.rows[y])
        return self.rows[y][x] if inside else WALL

    def put(self, x: int, y: int, symbol: str) -> None:
        row = self.rows[y]
        self.rows[y] = f"{row[:x]}{symbol}{row[x + 1 :]}"

    def around(self, agent: Gardener, reach: int) -> list[str]:
        """Returns the square of cells centred on `agent`. Cells outside the map are walls."""
        side = 2 * reach + 1
        west, north = agent.x - reach, agent.y - reach
        columns = slice(max(west, 0), west + side)
        square = [row[columns] for row in self.rows[max(north, 0) : north + side]]
        if len(square[0]) < side:
            square = [(WALL * -west + row).ljust(side, WALL) for row in square]
        if len(square) < side:
            square = ([WALL * side] * -north + square + [WALL * side] * reach)[:side]
        return square


class View(TypedDict):
    """What one agent sees."""

    x: int
    y: int
    thirst: int
    thirsty: bool
    map: list[str]


class Garden(World[GardenState]):
    """A seeded map on which every agent can reach water.

    width, height: in cells. None grows with the number of agents.
    walls, water: the share of the cells that each covers, at most.
    sight: how many cells an agent sees in each direction.
    """

    width: int | None = None
    height: int | None = None
    walls: float = 0.15
    water: float = 0.03
    sight: int = 3

    rules_version: ClassVar[int] = 1
    actions = (Move, Drink)
    events: ClassVar[Sequence[type[Event]]] = (MoveOk, Drank, TimePassed)

    def __post_init__(self) -> None:
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None:
                _require_whole(name, side, least=MIN_SIDE, most=MAX_SIDE)
        _require_whole("sight", self.sight, least=1, most=MAX_SIGHT)
        numbers = isinstance(self.walls, int | float) and isinstance(self.water, int | float)
        if not (numbers and self.walls >= 0 and self.water > 0 and self.walls + self.water <= MAX_BLOCKED):
            raise InvalidInput(
                "bad_garden",
                f"A garden cannot have walls={self.walls!r} and water={self.water!r}. Both are shares of the "
                f"map: give walls 0 or more, water more than 0, and together at most {MAX_BLOCKED}.",
            )

    def _size(self, agents: int) -> tuple[int, int]:
        """Returns the width and the height of the map for this many agents."""
        area = 128 + 40 * agents
        height = self.height or (area // self.width if self.width else isqrt(area // 2))
        width = self.width or area // height
        return min(max(width, MIN_SIDE), MAX_SIDE), min(max(height, MIN_SIDE), MAX_SIDE)

    def initial(self, context: Context) -> GardenState:
        agents = len(context.agents)
        width, height = self._size(agents)
        cells = width * height
        water, walls = max(int(cells * self.water), 1), int(cells * self.walls)
        if cells > MAX_CELLS:
            raise InvalidInput(
                "garden_too_large",
                f"A garden of {width} by {height} has {cells:,} cells, and the limit is {MAX_CELLS:,}. "
                "Lower width or height.",
            )
        if agents > (room := cells - water - walls):
            raise InvalidInput(
                "garden_too_small",
                f"A garden of {width} by {height} has room for {room:,} agents, not {agents:,}. "
                "Raise width and height, or leave them out so that the map grows to fit.",
            )
        terrain = Terrain(context.rng, width=width, height=height)
        terrain.dig_ponds(water)
        terrain.plant_hedges(walls)
        gardeners = {agent: Gardener(*terrain.place_agent()) for agent in context.agents}
        return GardenState(terrain.rows(), gardeners)

    def observe(self, state: GardenState, actor_id: str) -> View:
        agent, sight = state.agents[actor_id], self.sight
        rows = [row.replace(AGENT, OTHER_AGENT) for row in state.around(agent, sight)]
        rows[sight] = f"{rows[sight][:sight]}{AGENT}{rows[sight][sight + 1 :]}"
        thirst = state.thirst(agent)
        return {"x": agent.x, "y": agent.y, "thirst": thirst, "thirsty": thirst >= THIRSTY_AT, "map": rows}

    def act(self, state: GardenState, action: Move | Drink, context: Context) -> list[Event]:
        agent = state.agents[context.actor_id]
        if isinstance(action, Move):
            x, y = agent.x + action.dx, agent.y + action.dy
            if (action.dx or action.dy) and (obstacle := state.at(x, y)) != GROUND:
                raise Rejected(*_OBSTACLES[obstacle])
            return [MoveOk(x, y)]
        if WATER not in "".join(state.around(agent, 1)):
            raise Rejected("no_water", "There is no water in the eight cells round you.")
        if state.thirst(agent) < THIRSTY_AT:
            raise Rejected("not_thirsty", f"You can drink once your thirst is {THIRSTY_AT}.")
        return [Drank(state.thirst(agent))]

    def evolve(self, state: GardenState, event: MoveOk | Drank | TimePassed, actor_id: str) -> GardenState:
        if isinstance(event, MoveOk):
            agent = state.agents[actor_id]
            state.put(agent.x, agent.y, GROUND)
            state.put(event.x, event.y, AGENT)
            agent.x, agent.y = event.x, event.y
        elif isinstance(event, Drank):
            agent = state.agents[actor_id]
            agent.drank_at = state.time
            agent.drinks += 1
            agent.thirsty_ticks += event.thirst - THIRSTY_AT
        else:
            state.time += 1
        return state

    def end_tick(self, state: GardenState, context: Context) -> list[Event]:
        return [TimePassed()]

    def reward(self, state: GardenState, actor_id: str) -> float:
        agent = state.agents[actor_id]
        thirsty_ticks = agent.thirsty_ticks + max(state.thirst(agent) - THIRSTY_AT, 0)
        return agent.drinks - COST_OF_A_THIRSTY_TICK * thirsty_ticks

    def metrics(self, state: GardenState) -> dict[str, float]:
        thirsts = [state.thirst(agent) for agent in state.agents.values()]
        count = max(len(thirsts), 1)
        return {
            "drinks": sum(agent.drinks for agent in state.agents.values()),
            "thirsty": sum(thirst >= THIRSTY_AT for thirst in thirsts),
            "mean_thirst": sum(thirsts) / count,
            "mean_reward": sum(self.reward(state, actor_id) for actor_id in state.agents) / count,
        }

    def depends_on(self, state: GardenState, action: Move | Drink, actor_id: str) -> Sequence[Hashable]:
        if isinstance(action, Drink):  # Ponds never run dry, so drinkers do not disturb each other.
            return (actor_id,)
        agent = state.agents[actor_id]
        return actor_id, (agent.x + action.dx, agent.y + action.dy)

    def touches(
        self, state: GardenState, event: MoveOk | Drank | TimePassed, actor_id: str
    ) -> Sequence[Hashable]:
        if isinstance(event, MoveOk):
            agent = state.agents[actor_id]
            return actor_id, (agent.x, agent.y), (event.x, event.y)
        return (actor_id,) if isinstance(event, Drank) else ()

    def encode(self, view: View) -> list[float]:
        """Returns numbers from -1 to 1: the free cells, the water, the direction of the nearest water, and thirst."""
        cells, sight = "".join(view["map"]), self.sight
        side = 2 * sight + 1
        ponds = [(at % side - sight, at // side - sight) for at, cell in enumerate(cells) if cell == WATER]
        dx, dy = min(ponds, key=lambda pond: pond[0] ** 2 + pond[1] ** 2, default=(0, 0))
        return [
            *[1.0 if cell == GROUND else 0.0 for cell in cells],
            *[1.0 if cell == WATER else 0.0 for cell in cells],
            dx / sight,
            dy / sight,
            float(max(abs(dx), abs(dy)) == 1),
            min(view["thirst"] / THIRSTY_AT, 1.0),
            float(view["thirsty"]),
        ]

    def choices(self) -> list[Action]:
        steps: tuple[Literal[-1, 0, 1], ...] = (-1, 0, 1)
        return [*(Move(dx, dy) for dy in steps for dx in steps), Drink()]

    def draw(self, state: GardenState) -> str:
        fence = WALL * (len(state.rows[0]) + 2)
        return "\n".join([fence, *(f"{WALL}{row}{WALL}" for row in state.rows), fence])


def _require_whole(name: str, value: object, *, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise InvalidInput(
            "bad_garden",
            f"A garden's {name} cannot be {value!r}. Give a whole number from {least} to {most:,}, "
            "or leave it out.",
        )
