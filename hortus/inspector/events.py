"""Reads a page of a run's events, starting at any tick. This runs none of the user's code."""

from collections import Counter
from itertools import takewhile

import msgspec
from msgspec import Struct

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from contracts import ids
from contracts.log import REJECTED_SUFFIX, TICK_ENDED, LoggedEvent
from contracts.messages import Decision
from contracts.records import Decided, record_key

PAGE_SIZE = 50
MOST_SEARCHED = 50_000  # Per page, so that a filter which matches nothing still returns quickly.
_MOST_CHARS = 400


class Row(Struct, frozen=True):
    """One event. `gist` is its payload in one line. Only an event with `evidence` can be traced."""

    event_id: str
    request_id: str
    tick: int
    actor_id: str
    kind: str
    gist: str
    evidence: bool
    reason: str


class EventPage(Struct, frozen=True):
    """The next page starts at the log length `next`, in the tick `reached`. `kinds` counts the first tick's events."""

    rows: list[Row]
    next: int | None
    reached: int
    kinds: dict[str, int]


def page(store: Store, run: Header, *, tick: int, after: int | None, agent: str, kind: str) -> EventPage:
    """Returns the matching events. TICK_ENDED events are left out unless `kind` asks for them."""
    start = log.length_after(store, run, ticks=tick) if after is None else min(after, run.length)
    until = min(start + MOST_SEARCHED, run.length)
    found: dict[int, LoggedEvent] = {}
    length, reached = start, tick
    for length, event in log.events(store, run.uid, after=start, until=until):
        reached = event.tick
        if agent in ("", event.actor_id) and (event.kind == kind if kind else event.kind != TICK_ENDED):
            found[length] = event
            if len(found) == PAGE_SIZE:
                break
    decisions = _decisions(store, run, {event.request_id for event in found.values()})
    rows = [_row(run, at, event, decisions.get(event.request_id)) for at, event in found.items()]
    kinds = _kinds(store, run, tick, after=start, until=until) if after is None else {}
    return EventPage(rows, length if length < run.length else None, reached, kinds)


def _kinds(store: Store, run: Header, tick: int, *, after: int, until: int) -> dict[str, int]:
    events = (event for _, event in log.events(store, run.uid, after=after, until=until))
    counts = Counter(event.kind for event in takewhile(lambda event: event.tick == tick, events))
    del counts[TICK_ENDED]
    return dict(counts.most_common())


def _decisions(store: Store, run: Header, request_ids: set[str]) -> dict[str, Decision | None]:
    records = evidence.find(store, run.uid, (record_key(Decided, each) for each in request_ids))
    return {each.turn.request_id: each.decision for each in records.values() if isinstance(each, Decided)}


def _row(run: Header, length: int, event: LoggedEvent, decision: Decision | None) -> Row:
    return Row(
        event_id=ids.event_id(run.uid, length),
        request_id=event.request_id,
        tick=event.tick,
        actor_id=event.actor_id,
        kind=event.kind,
        gist=_shortened(_gist(event)),
        evidence=event.actor_id != ids.WORLD,
        reason=_shortened(decision.reason) if decision else "",
    )


def _gist(event: LoggedEvent) -> str:
    if event.kind.endswith(REJECTED_SUFFIX) and not event.version:
        why = msgspec.json.decode(event.payload)
        return f"{why['code']}: {why['detail']}".removesuffix(": ")
    text = bytes(event.payload).decode()
    return "" if text == "{}" else text


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else f"{text[:_MOST_CHARS]}…"
