"""How a peer is timed."""

import asyncio
import gc
import time
from collections.abc import Awaitable, Callable

from benchmarks import loop
from benchmarks.job import answer, current_job, speed_figures


async def measure(play: Callable[[dict], Awaitable[dict]]) -> None:
    """Time all agents at once, after one decision to warm up. `play` takes one from first event to last."""
    await measure_together(lambda events: asyncio.gather(*map(play, events)))


async def measure_together(play: Callable[[list[dict]], Awaitable[list[dict]]]) -> None:
    """The same, for a `play` that takes all the agents."""
    answer(speed_figures(current_job().case, await elapsed(play, time.perf_counter)))


async def elapsed(play: Callable[[list[dict]], Awaitable[list[dict]]], clock: Callable[[], float]) -> float:
    case = current_job().case
    await play([loop.spawn("warm-up", turns=1)])
    start = clock()
    last = await play([loop.spawn(f"a{seat}", case.ticks) for seat in range(case.agents)])
    seconds = clock() - start
    assert all(event["turn"] == event["x"] + event["y"] == case.ticks for event in last)
    return seconds


def in_lockstep(decide: Callable[[dict], Awaitable[dict]]) -> Callable[[list[dict]], Awaitable[list[dict]]]:
    async def play(events: list[dict]) -> list[dict]:
        for _ in range(events[0]["turns"]):
            events = await asyncio.gather(*map(decide, events))
        return events

    return play


def calm_the_collector() -> None:
    """Hortus's workers do the same, and the gain has nothing to do with durability."""
    gc.freeze()
    gc.set_threshold(20_000)
