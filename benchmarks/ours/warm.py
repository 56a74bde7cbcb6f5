"""Measuring whole ticks of workers that are warm, as the peers are. A policy imports its libraries in its first turn.

The run has two more ticks than its case. In the first, one agent takes a real turn, and in the last, none does.
A meter is read as the first turn of the second tick begins, and again as the first turn of the last one begins.
"""

import json
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

import hortus
from benchmarks import loop
from benchmarks.job import Figures, Job
from benchmarks.ours import driver, specs


class Metered(Struct):
    """A policy that leaves its two readings in `folder`, since it runs in a worker."""

    model_url: str
    calls: int
    ticks: int
    folder: str

    async def think(self, view: dict, turn: hortus.Turn) -> dict:
        raise NotImplementedError

    def read_meter(self) -> Figures:
        raise NotImplementedError

    async def decide(self, observation, turn: hortus.Turn):
        number = observation.turn
        if number in (1, self.ticks + 1):
            with suppress(FileExistsError), Path(self.folder, f"reading-{number}").open("x") as file:
                json.dump(self.read_meter(), file)
        if 1 <= number <= self.ticks or (number, observation.actor_id) == (0, "a0"):
            return hortus.Decision(**await self.think(observation.view, turn))
        return hortus.Decision(**await loop.model(observation.view))


def used(job: Job, policy: type[Metered], **fields: object) -> Figures:
    """How far each figure of the policy's meter rose."""
    case = job.case
    metered = policy(job.model_url, case.calls, case.ticks, str(Path.cwd()), **fields)
    driver.play(job, specs.loop(case._replace(ticks=case.ticks + 2), metered))
    first, last = (json.loads(Path(f"reading-{number}").read_text()) for number in (1, case.ticks + 1))
    assert first.keys() == last.keys(), "A process came or went between the readings."
    return {name: last[name] - first[name] for name in first}
