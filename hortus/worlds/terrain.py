"""Generates seeded maps of hedges and ponds, on which all the ground is connected and reaches water.

A cell is blocked only if the ground around it stays connected, so no map needs a flood fill.

Stored logs are replayed on the map that this module draws, so its use of random numbers must never change.
It calls only `Random.random`, the one method whose sequence Python promises to keep.
"""

from functools import cache
from random import Random

GROUND, WALL, WATER, DRY, AGENT = ".", "#", "~", "_", "@"

_AROUND = ((-1, -1), (0, -1), (1, -1), (-1, 0), (1, 0), (-1, 1), (0, 1), (1, 1))
_LONGEST_HEDGE = 6
_LARGEST_POND = 3
_TRIES_PER_CELL = 4


class Terrain:
    """A map under construction, stored as a flat list of cells with a wall around it."""

    def __init__(self, rng: Random, *, width: int, height: int) -> None:
        self._random = rng.random
        self._width = width
        self._height = height
        self._stride = width + 2
        fence = WALL * self._stride
        self._cells = list(fence + (WALL + GROUND * width + WALL) * height + fence)
        self._open = bytearray(self._stride) + (b"\0" + b"\1" * width + b"\0") * height + bytes(self._stride)
        self._shores: set[int] = set()

    def dig_ponds(self, cells: int) -> None:
        """Turns up to `cells` cells into water, and at least one. Call this before `plant_hedges`."""
        steps = (1, self._stride, -1, -self._stride)
        for _ in range(cells * _TRIES_PER_CELL):
            cell = self._any_cell()
            for _ in range(min(cells, 1 + self._below(_LARGEST_POND))):
                if not self._block(cell, WATER):
                    break
                self._shores.update(cell + dx + dy * self._stride for dx, dy in _AROUND)
                cells -= 1
                cell += steps[self._below(len(steps))]
            if not cells:
                return

    def plant_hedges(self, cells: int) -> None:
        """Turns up to `cells` cells into straight walls. Walls avoid the shores, so that water stays reachable."""
        for _ in range(cells * _TRIES_PER_CELL):
            cell = self._any_cell()
            step = 1 if self._below(2) else self._stride
            for _ in range(min(cells, 2 + self._below(_LONGEST_HEDGE - 1))):
                if cell in self._shores or not self._block(cell, WALL):
                    break
                cells -= 1
                cell += step
            if not cells:
                return

    def place_agent(self) -> tuple[int, int]:
        """Puts an agent on free ground and returns its x and y. There must be some free ground."""
        while self._cells[cell := self._any_cell()] != GROUND:
            pass
        self._cells[cell] = AGENT
        return cell % self._stride - 1, cell // self._stride - 1

    def rows(self) -> list[str]:
        """Returns the map from north to south, without the surrounding wall."""
        starts = (y * self._stride + 1 for y in range(1, self._height + 1))
        return ["".join(self._cells[start : start + self._width]) for start in starts]

    def _below(self, limit: int) -> int:
        return int(self._random() * limit)

    def _any_cell(self) -> int:
        y, x = divmod(self._below(self._width * self._height), self._width)
        return (y + 1) * self._stride + x + 1

    def _block(self, cell: int, symbol: str) -> bool:
        is_open, north, south = self._open, cell - self._stride, cell + self._stride
        if not is_open[cell]:
            return False
        beside = is_open[cell - 1 : cell + 2 : 2]
        around = is_open[north - 1 : north + 2] + beside + is_open[south - 1 : south + 2]
        if not _stays_connected(bytes(around)):
            return False
        is_open[cell] = False
        self._cells[cell] = symbol
        return True


@cache
def _stays_connected(open_around: bytes) -> bool:
    """Whether a cell has open neighbours, and all of them reach each other without it."""
    apart = [place for place, is_open in zip(_AROUND, open_around, strict=True) if is_open]
    if not apart:
        return False
    piece = [apart.pop()]
    for x, y in piece:
        touching = [(u, v) for u, v in apart if abs(u - x) <= 1 and abs(v - y) <= 1]
        apart = [place for place in apart if place not in touching]
        piece.extend(touching)
    return not apart
