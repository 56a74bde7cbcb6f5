"""How FakeModel behaves in the garden: it goes to water when thirsty, and roams otherwise.

A set of cells is an integer with a bit for each cell of the view, so that one step of a breadth-first
search is a few shifts. A column of wall between the rows stops a shift from wrapping to the next row.
"""

from zlib import crc32

from contracts.messages import Decision, Observation

_COMPASS = (
    (0, -1, "north"),
    (1, -1, "north-east"),
    (1, 0, "east"),
    (1, 1, "south-east"),
    (0, 1, "south"),
    (-1, 1, "south-west"),
    (-1, 0, "west"),
    (-1, -1, "north-west"),
)
_VIEW_KEYS = frozenset({"x", "y", "thirst", "thirsty", "map"})
_GROUND = bytes(b"01"[byte == ord(".")] for byte in range(256))
_WATER = bytes(b"01"[byte == ord("~")] for byte in range(256))
_LEG_LENGTH = 6
# A heading's low three bits index _COMPASS. The next bit says which way to turn at an obstacle.
_CLOCKWISE = 0b1000
_ABOUT_TURN = _CLOCKWISE | 0b100


def recognises(view: object) -> bool:
    """Whether this is what an agent sees in a garden."""
    if not isinstance(view, dict) or not view.keys() >= _VIEW_KEYS:
        return False
    rows = view["map"]
    return (
        isinstance(rows, list) and len(rows) >= 3 and isinstance(rows[0], str) and len(rows[0]) == len(rows)
    )


def decide(observation: Observation) -> Decision:
    rows, thirsty = observation.view["map"], observation.view["thirsty"]
    cells = "#".join(rows).encode()[::-1]
    stride, here = len(rows) + 1, len(cells) // 2
    ground = int(cells.translate(_GROUND), 2)

    if thirsty:
        water = int(cells.translate(_WATER), 2)
        if _spread(water, stride) >> here & 1:
            return Decision(goal="Quench my thirst", action="drink", reason="Water is beside me")
        # The seed breaks ties. Otherwise two agents that meet would mirror each other for ever.
        if step := _step(_way_to(water, ground, here, stride), here, stride, prefer=observation.seed):
            return _move(step, "Reach visible water", "The shortest way to water is")

    if step := _step(ground, here, stride, prefer=_heading(observation)):
        return _move(step, "Find water" if thirsty else "Explore", "The way is clear to the")
    return Decision(goal="Explore", action="wait", reason="Every way is blocked")


def _heading(observation: Observation) -> int:
    """Returns a heading: out and back after a drink, and a new direction every few turns while thirsty.

    A policy keeps no state, so a lasting heading has to be derived from the time.
    """
    thirst, thirsty = observation.view["thirst"], observation.view["thirsty"]
    leg = observation.turn // _LEG_LENGTH if thirsty else observation.tick - thirst
    heading = crc32(f"{leg} {observation.actor_id}".encode()) >> 8
    return heading if thirsty or thirst <= _LEG_LENGTH else heading ^ _ABOUT_TURN


def _spread(cells: int, stride: int) -> int:
    """Returns these cells and their neighbours."""
    cells |= cells << 1 | cells >> 1
    return cells | cells << stride | cells >> stride


def _way_to(goal: int, ground: int, here: int, stride: int) -> int:
    """Returns the ground that is nearer to `goal` than `here` is. If there is no path, none of it touches `here`."""
    reached = goal
    while not (wider := _spread(reached, stride)) >> here & 1 and wider & ground & ~reached:
        reached |= wider & ground
    return reached & ground


def _step(onto: int, here: int, stride: int, *, prefer: int) -> tuple[int, int, str] | None:
    """Returns the first step that lands on `onto`, trying directions in turn from the heading `prefer`."""
    turning = 1 if prefer & _CLOCKWISE else -1
    for turns in range(len(_COMPASS)):
        step = _COMPASS[(prefer + turning * turns) % len(_COMPASS)]
        if onto >> (here + step[0] + step[1] * stride) & 1:
            return step
    return None


def _move(step: tuple[int, int, str], goal: str, reason: str) -> Decision:
    dx, dy, direction = step
    return Decision(goal=goal, action="move", arguments={"dx": dx, "dy": dy}, reason=f"{reason} {direction}")
