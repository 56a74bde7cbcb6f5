"""Reads a page of a run's events or of its transcript, starting at any tick. This runs none of the user's code."""

from collections import Counter
from collections.abc import Collection, Container, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from contracts import ids
from contracts.log import MEMORY, MESSAGE, REJECTED_SUFFIX, TICK_ENDED, LoggedEvent
from contracts.messages import Decision
from contracts.records import Decided, record_key

PAGE_SIZE = 50
MOST_SEARCHED = 50_000  # Per page, so that a filter which matches nothing still returns quickly.
_MOST_CHARS = 400
_RECIPIENT_FIELDS = ("to", "recipient", "recipients", "listener", "listeners", "audience")


class Row(Struct, frozen=True):
    """One event. Only an event with `evidence` can be traced.

    gist: the start of its payload, in one line.
    texts, others: in a transcript, the whole of its fields that have text, and of the rest.
    """

    event_id: str
    request_id: str
    tick: int
    actor_id: str
    to: list[str]
    kind: str
    gist: str
    evidence: bool
    reason: str
    texts: dict[str, Any]
    others: dict[str, Any]


class EventPage(Struct, frozen=True):
    """The search got to the log length `until`, in the tick `reached`. `kinds` counts the first tick's events."""

    rows: list[Row]
    until: int
    has_more: bool
    reached: int
    kinds: dict[str, int]


class Filter(NamedTuple):
    """Which events to show. `agents` are all the ids of the run.

    chosen: the ids whose events to show, with what was sent to them. None stands for all.
    is_transcript: only messages, and those of the world's events that have text.
    """

    agents: Container[str]
    chosen: Container[str] | None = None
    kind: str = ""
    find: str = ""
    is_transcript: bool = False

    def matches(self, event: LoggedEvent) -> bool:
        if event.kind != self.kind if self.kind else event.kind == TICK_ENDED:
            return False
        if self.chosen is not None and not self._concerns(event, self.chosen):
            return False
        if not (self.is_transcript or self.find):
            return True
        if self.is_transcript and not _may_be_said(event):
            return False
        payload = msgspec.json.decode(event.payload)
        searched = self.texts_in(event, payload) if self.is_transcript else payload
        return any(self.find.casefold() in text.casefold() for text in _strings(searched))

    def texts_in(self, event: LoggedEvent, payload: dict[str, Any]) -> dict[str, Any]:
        """Any string but an agent's id counts, since a guess at what is speech would drop lines in silence."""
        if event.kind == MESSAGE:
            return {"text": payload["text"]}
        addressed = _recipient_field(payload, self.agents)
        return {
            name: value
            for name, value in payload.items()
            if name != addressed and any(text and text not in self.agents for text in _strings(value))
        }

    def _concerns(self, event: LoggedEvent, chosen: Container[str]) -> bool:
        if event.actor_id in chosen:
            return True
        to = _recipients(msgspec.json.decode(event.payload), self.agents) if _may_be_said(event) else []
        return any(each in chosen for each in to)


def chosen_by(text: str, agents: Collection[str]) -> set[str] | None:
    """A whole id stands for that agent alone, and any other text for all whose ids contain it."""
    if not text:
        return None
    if text in ids.RESERVED_ACTORS:
        return {text}
    found = {text} if text in agents else {each for each in agents if text.casefold() in each.casefold()}
    return found and found | {ids.EVERYONE}


def page(store: Store, run: Header, wanted: Filter, *, tick: int, after: int | None) -> EventPage:
    """Returns the matching events. TICK_ENDED events are left out unless the filter asks for that kind."""
    start = log.length_after(store, run, ticks=tick) if after is None else min(after, run.length)
    until = min(start + MOST_SEARCHED, run.length)
    found: dict[int, LoggedEvent] = {}
    length, reached = start, tick
    for length, event in log.events(store, run.uid, after=start, until=until):
        reached = event.tick
        if wanted.matches(event):
            found[length] = event
            if len(found) == PAGE_SIZE:
                break
    decisions = _decisions(store, run, {event.request_id for event in found.values()})
    rows = [_row(run, at, event, decisions.get(event.request_id), wanted) for at, event in found.items()]
    kinds = _kinds(store, run, tick, after=start, until=until) if after is None else {}
    return EventPage(rows, length, length < run.length, reached, kinds)


def _kinds(store: Store, run: Header, tick: int, *, after: int, until: int) -> dict[str, int]:
    events = (event for _, event in log.events(store, run.uid, after=after, until=until))
    counts = Counter(event.kind for event in takewhile(lambda event: event.tick == tick, events))
    del counts[TICK_ENDED]
    return dict(counts.most_common())


def _decisions(store: Store, run: Header, request_ids: set[str]) -> dict[str, Decision | None]:
    records = evidence.find(store, run.uid, (record_key(Decided, each) for each in request_ids))
    return {each.turn.request_id: each.decision for each in records.values() if isinstance(each, Decided)}


def _row(run: Header, length: int, event: LoggedEvent, decision: Decision | None, wanted: Filter) -> Row:
    payload = msgspec.json.decode(event.payload)
    texts, others = dict[str, Any](), dict[str, Any]()
    if wanted.is_transcript:
        texts, addressed = wanted.texts_in(event, payload), _recipient_field(payload, wanted.agents)
        others = {name: value for name, value in payload.items() if name not in (addressed, *texts)}
    return Row(
        event_id=ids.event_id(run.uid, length),
        request_id=event.request_id,
        tick=event.tick,
        actor_id=event.actor_id,
        to=_recipients(payload, wanted.agents) if _may_be_said(event) else [],
        kind=event.kind,
        gist=_shortened(_gist(event, payload)),
        evidence=event.actor_id != ids.WORLD,
        reason=_shortened(decision.reason) if decision else "",
        texts=texts,
        others=others,
    )


def _may_be_said(event: LoggedEvent) -> bool:
    return event.kind == MESSAGE or bool(event.version)


def _recipient_field(payload: dict[str, Any], agents: Container[str]) -> str | None:
    """Its values must be ids, since `to` may as well be a place."""
    for name in _RECIPIENT_FIELDS:
        named = list(_strings(payload[name])) if name in payload else []
        if named and all(each in agents or each in ids.RESERVED_ACTORS for each in named):
            return name
    return None


def _recipients(payload: dict[str, Any], agents: Container[str]) -> list[str]:
    name = _recipient_field(payload, agents)
    return list(_strings(payload[name])) if name else []


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _gist(event: LoggedEvent, payload: dict[str, Any]) -> str:
    if event.kind in (MESSAGE, MEMORY):
        return str(payload["text"])
    if event.kind.endswith(REJECTED_SUFFIX) and not event.version:
        return f"{payload['code']}: {payload['detail']}".removesuffix(": ")
    return bytes(event.payload).decode() if payload else ""


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARS else f"{text[:_MOST_CHARS]}…"
