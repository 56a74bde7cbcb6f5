"""Where two runs part, down to the decision."""

from collections.abc import Iterator
from itertools import takewhile, zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bus import log
from bus.header import Header
from bus.store import Store
from contracts.ids import RESERVED_ACTORS
from contracts.log import LoggedEvent
from contracts.messages import Observation, WorldEvent
from hortus.tracing import Trace, trace

Side = tuple[Store, Header]
Cause = Literal["length", "observation", "decision", "outcome", "order", "world"]


class Difference(Struct, frozen=True):
    """`events` are the first two that differ; one is None where its log has ended.

    `cause` is how the runs part at that tick: an agent saw something else (`observation`), saw the same and
    chose otherwise (`decision`), or chose the same and got something else (`outcome`); the turns came in
    another `order`; the `world` or an input did something else; or one log is only longer (`length`).
    `traces` are that agent's decision in each run.
    """

    tick: int
    shared_events: int
    cause: Cause
    actor_id: str | None
    events: tuple[WorldEvent | None, WorldEvent | None]
    traces: tuple[Trace | None, Trace | None]


def first_difference(first: Side, second: Side) -> Difference | None:
    sides = first, second
    if first[1].digest == second[1].digest:
        return None
    pairs = enumerate(zip_longest(*(_events(side, after=0) for side in sides)), 1)
    length, pair = next((at, two) for at, two in pairs if None in two or _story(two[0]) != _story(two[1]))
    one, other = (
        event.published(run.uid, length) if event else None
        for event, (_, run) in zip(pair, sides, strict=True)
    )
    tick = min(event.tick for event in pair if event)
    found = Difference(tick, length - 1, "length", None, (one, other), (None, None))
    if one is None or other is None:
        return found

    # The turns from here to the tick's end. If they were applied in another order, the first is not the culprit.
    turns = [_turns(side, after=length - 1, tick=tick) for side in sides]
    for actor_id in [actor_id for actor_id in turns[0] if actor_id in turns[1]]:
        a, b = (trace(*side, requests[actor_id]) for side, requests in zip(sides, turns, strict=True))
        if cause := _cause(a, b):
            return replace(found, cause=cause, actor_id=actor_id, traces=(a, b))
        if one.actor_id == other.actor_id:
            break
    if one.actor_id == other.actor_id and one.actor_id not in RESERVED_ACTORS:
        return replace(found, cause="outcome", actor_id=one.actor_id)
    return replace(found, cause="order" if all(event.observed is not None for event in pair) else "world")


def _cause(a: Trace, b: Trace) -> Cause | None:
    if _seen(a.observation) != _seen(b.observation):
        return "observation"
    choices = [each.decision and (each.decision.action, each.decision.arguments) for each in (a, b)]
    if choices[0] != choices[1]:
        return "decision"
    stories = [[(event.kind, event.payload) for event in each.events] for each in (a, b)]
    return "outcome" if stories[0] != stories[1] else None


def _seen(observation: Observation | None) -> object:
    return observation and (observation.view, observation.messages, observation.memories)


def _events(side: Side, *, after: int) -> Iterator[LoggedEvent]:
    store, run = side
    return (event for _, event in log.events(store, run.uid, after=after, until=run.length))


def _turns(side: Side, *, after: int, tick: int) -> dict[str, str]:
    turns: dict[str, str] = {}
    for event in takewhile(lambda event: event.tick <= tick, _events(side, after=after)):
        if event.observed is not None:
            turns.setdefault(event.actor_id, event.request_id)
    return turns


def _story(event: LoggedEvent) -> object:
    return event.tick, event.actor_id, event.kind, event.payload
