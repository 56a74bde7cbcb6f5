"""One agent's turns in order, with its notes and state, and the links from a turn to others.

This reads the log and the evidence, and runs none of the user's code.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from contracts import ids
from contracts.log import MEMORY, MESSAGE, STATE
from contracts.messages import AgentMessage, Decision, MemoryItem, ToolResult, WorldEvent
from contracts.records import Decided, Observed, record_key
from contracts.steps import StateChange
from workers.engine.observe import result_of

PAGE_SIZE = 25


class Received(Struct, frozen=True):
    """A message that an agent was shown. `sent_by` is the request_id of the turn or the input that sent it."""

    sender: str
    to: str
    text: str
    tick: int
    sent_by: str | None


class Turn(Struct):
    """A turn that is not in the log yet has no `result`."""

    number: int
    request_id: str
    tick: int
    result: ToolResult | None = None
    events: list[WorldEvent] = []
    messages: list[Received] = []
    decision: Decision | None = None


class TurnPage(Struct):
    """`notes` and `state` are as the last of these turns left them."""

    turns: list[Turn] = []
    notes: list[MemoryItem] = []
    state: dict[str, Any] = {}
    has_more: bool = False


def page(store: Store, run: Header, actor_id: str, *, seat: int, number: int | None) -> TurnPage:
    """The page of that `number`, or else the last. A state is a fold, so this reads the log up to that page."""
    found, count = TurnPage(), 0
    for length, event in log.events(store, run.uid, after=0, until=run.length):
        if event.actor_id != actor_id:
            continue
        if event.observed is not None:
            if len(found.turns) == PAGE_SIZE:
                if count // PAGE_SIZE - 1 == number:
                    found.has_more = True
                    break
                found.turns = []
            found.turns.append(Turn(count, event.request_id, event.tick, result_of(event)))
            count += 1
        if event.kind == MEMORY:
            text = msgspec.json.decode(event.payload)["text"]
            found.notes.append(MemoryItem(actor_id=actor_id, text=text, tick=event.tick))
        elif event.kind == STATE:
            msgspec.json.decode(event.payload, type=StateChange).apply(found.state)
        if found.turns and found.turns[-1].request_id == event.request_id:
            found.turns[-1].events.append(event.published(run.uid, length))
    if not found.has_more and (begun := observed(store, run, ids.turn_id(run.uid, seat=seat, turn=count))):
        found.turns.append(Turn(count, begun.turn.request_id, begun.turn.tick))
    _add_evidence(store, run, found.turns)
    return found


def observed(store: Store, run: Header, request_id: str) -> Observed | None:
    record = evidence.find(store, run.uid, [key := record_key(Observed, request_id)]).get(key)
    return record if isinstance(record, Observed) else None


def neighbours(store: Store, run: Header, *, seat: int, turn: int) -> dict[str, str | None]:
    """The request_ids of the same agent's previous and next turns, if it has them."""
    before, after = (ids.turn_id(run.uid, seat=seat, turn=turn + step) for step in (-1, 1))
    return {"previous": before if turn else None, "next": after if observed(store, run, after) else None}


def received(store: Store, run: Header, inboxes: Sequence[Sequence[AgentMessage]]) -> list[list[Received]]:
    """Each inbox with the origins of its messages. A message carries no id, so it is found by its contents."""
    senders = _senders(store, run, {message for inbox in inboxes for message in inbox})

    def with_origin(it: AgentMessage) -> Received:
        return Received(it.sender, it.to, it.text, it.tick, senders[it].popleft() if senders[it] else None)

    return [list(map(with_origin, inbox)) for inbox in inboxes]


def _senders(store: Store, run: Header, messages: set[AgentMessage]) -> dict[AgentMessage, deque[str]]:
    found = defaultdict[AgentMessage, deque[str]](deque)
    if ticks := [message.tick for message in messages]:
        start, last = log.length_after(store, run, ticks=min(ticks)), max(ticks)
        for _, event in log.events(store, run.uid, after=start, until=run.length):
            if event.tick > last:
                break
            if event.kind == MESSAGE:
                said = msgspec.json.decode(event.payload)
                sent = AgentMessage(sender=event.actor_id, to=said["to"], text=said["text"], tick=event.tick)
                if sent in messages:
                    found[sent].append(event.request_id)
    return found


def _add_evidence(store: Store, run: Header, turns: Iterable[Turn]) -> None:
    by_id = {turn.request_id: turn for turn in turns}
    keys = [record_key(stage, request_id) for request_id in by_id for stage in (Observed, Decided)]
    inboxes: dict[str, Sequence[AgentMessage]] = dict.fromkeys(by_id, ())
    for record in evidence.find(store, run.uid, keys).values():
        if isinstance(record, Observed):
            inboxes[record.turn.request_id] = record.observation.messages
        elif isinstance(record, Decided):
            by_id[record.turn.request_id].decision = record.decision
    for turn, inbox in zip(by_id.values(), received(store, run, list(inboxes.values())), strict=True):
        turn.messages = inbox
