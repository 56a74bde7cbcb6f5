"""How a peer is timed."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks import loop
from benchmarks.job import answer, current_job, speed_figures


async def measure(play: Callable[[dict], Awaitable[dict]]) -> None:
    """Time all agents at once, after one decision to warm up. `play` takes one from first event to last."""
    await measure_together(lambda events: asyncio.gather(*map(play, events)))


async def measure_together(play: Callable[[list[dict]], Awaitable[list[dict]]]) -> None:
    """The same, for a `play` that takes all the agents."""
    case = current_job().case
    await play([loop.spawn("warm-up", turns=1)])
    start = time.perf_counter()
    last = await play([loop.spawn(f"a{seat}", case.ticks) for seat in range(case.agents)])
    seconds = time.perf_counter() - start
    assert all(event["turn"] == event["x"] + event["y"] == case.ticks for event in last)
    answer(speed_figures(case, seconds))
