"""Finding the first difference between two runs, and the decision that caused it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts.log import LoggedEvent
from contracts.messages import Observation, WorldEvent
from contracts.records import Called, record_key
from hortus.analysis.trace import Trace, trace
from hortus.runs.handle import Handle

Side = tuple[Store, Header]
Cause = Literal["length", "observation", "decision", "outcome", "order", "world"]


class Difference(Struct, frozen=True):
    """`events` are the first two that differ; one is None where its log has ended.

    `cause` is why the runs differ at that tick: an agent chose otherwise, having seen something else
    (`observation`) or the same (`decision`), or chose the same and got something else (`outcome`); the turns
    came in another `order`; the `world` or an input did something else; or one log is only longer (`length`).
    `traces` are that agent's decision in each run.
    """

    tick: int
    shared_events: int
    cause: Cause
    actor_id: str | None
    events: tuple[WorldEvent | None, WorldEvent | None]
    traces: tuple[Trace | None, Trace | None]


def first_difference(first: Handle, second: Handle) -> Difference | None:
    sides = (first.store, first.header()), (second.store, second.header())
    if sides[0][1].digest == sides[1][1].digest:
        return None
    pairs = enumerate(zip_longest(*(_events(side, after=0) for side in sides)))
    shared, pair = next((at, two) for at, two in pairs if None in two or _content(two[0]) != _content(two[1]))
    one, other = (
        event.published(run.uid, shared + 1) if event else None
        for event, (_, run) in zip(pair, sides, strict=True)
    )
    tick = min(event.tick for event in pair if event)
    found = Difference(tick, shared, "length", None, (one, other), (None, None))
    if one is None or other is None:
        return found

    start = min(_start_of_request(side, event, shared) for side, event in zip(sides, pair, strict=True))
    openings = [next(_events(side, after=start)) for side in sides]
    if any(event.observed is None for event in openings):
        return replace(found, cause="world")
    if openings[0].actor_id == openings[1].actor_id:
        return _blamed(found, sides, openings)

    # The turns came in another order. That is the cause, unless some agent also chose otherwise.
    turns = [_turns(side, after=start, tick=tick) for side in sides]
    ours, theirs = (_choices(side, each) for side, each in zip(sides, turns, strict=True))
    for actor_id in turns[0]:
        if actor_id in ours and actor_id in theirs and ours[actor_id] != theirs[actor_id]:
            return _blamed(found, sides, [each[actor_id] for each in turns])
    is_same_roster = turns[0].keys() == turns[1].keys() or any(map(_is_free, sides))
    return replace(found, cause="order" if is_same_roster else "world")


def _blamed(found: Difference, sides: Sequence[Side], turns: Sequence[LoggedEvent]) -> Difference:
    a, b = (trace(*side, turn.request_id) for side, turn in zip(sides, turns, strict=True))
    choices = [each.tool_call and (each.tool_call.action, each.tool_call.arguments) for each in (a, b)]
    cause: Cause = "outcome"
    if choices[0] != choices[1]:
        cause = "decision" if _seen(a.observation) == _seen(b.observation) else "observation"
    return replace(found, cause=cause, actor_id=turns[0].actor_id, traces=(a, b))


def _seen(seen: Observation | None) -> object:
    return seen and (seen.view, seen.messages, seen.memories, seen.recent, seen.instructions, seen.tools)


def _start_of_request(side: Side, event: LoggedEvent, length: int) -> int:
    """The log's length before the request of `event`, which comes at `length`. Its first events may be shared."""
    store, run = side
    while length:
        page = next(log.pages(store, run.uid, after=length - 1, until=length))
        for earlier in reversed(page.events[: length - page.start.length]):
            if earlier.request_id != event.request_id:
                return length
            length -= 1
    return 0


def _events(side: Side, *, after: int) -> Iterator[LoggedEvent]:
    store, run = side
    return (event for _, event in log.events(store, run.uid, after=after, until=run.length))


def _turns(side: Side, *, after: int, tick: int) -> dict[str, LoggedEvent]:
    """The event that opens each agent's next turn, if that is within the tick."""
    turns: dict[str, LoggedEvent] = {}
    for event in takewhile(lambda event: event.tick <= tick, _events(side, after=after)):
        if event.observed is not None:
            turns.setdefault(event.actor_id, event)
    return turns


def _choices(side: Side, turns: dict[str, LoggedEvent]) -> dict[str, object]:
    store, run = side
    records = evidence.find(store, run.uid, (record_key(Called, turn.request_id) for turn in turns.values()))
    calls = (record.call for record in records.values() if isinstance(record, Called))
    return {call.actor_id: (call.action, call.arguments) for call in calls}


def _is_free(side: Side) -> bool:
    store, run = side
    return read_spec(store, run.uid, run.generation).mode == "free"


def _content(event: LoggedEvent) -> object:
    return event.tick, event.actor_id, event.kind, event.payload
