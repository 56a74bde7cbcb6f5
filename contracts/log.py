"""The log as it is stored, and the chained hash that gives each prefix of it a position."""

from hashlib import sha256

import msgspec

from contracts import ids
from contracts.encoding import Versioned, encode, is_nested, sorted_json
from contracts.messages import WorldEvent

# The runtime's own kinds. No class name gives a dot, so no world can collide with them, now or later.
TICK_ENDED = "hortus.tick_ended"
MESSAGE = "hortus.message"
MEMORY = "hortus.memory"
STATE = "hortus.state"
WAITED = "hortus.waited"
PASSED = "hortus.passed"
TOOL_RESULT = "hortus.tool_result"
NO_EFFECT = "hortus.no_effect"
REJECTED_SUFFIX = "_REJECTED"

Metric = tuple[int, str, float]  # A tick, and the name and the value of a metric at its end.


class Position(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Identifies a prefix of a log. The digest tells it apart from a log that was rolled back and grew again."""

    length: int
    digest: str


START = Position(0, sha256(b"hortus log 1").hexdigest())


class LoggedEvent(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A WorldEvent whose payload is still JSON.

    version: that of the world's event class, or 0 for an event of the runtime's.
    observed: on the first event of an agent's turn, the length of the log that the agent had seen.
    """

    request_id: str
    actor_id: str
    tick: int
    kind: str
    payload: msgspec.Raw
    world_revision: int
    version: int = 0
    observed: int | None = None

    def published(self, uid: str, length: int) -> WorldEvent:
        return WorldEvent(
            event_id=ids.event_id(uid, length),
            request_id=self.request_id,
            actor_id=self.actor_id,
            tick=self.tick,
            kind=self.kind,
            payload=msgspec.json.decode(self.payload),
            world_revision=self.world_revision,
        )


class Page(Versioned, frozen=True, kw_only=True):
    """One entry of the log's stream: the events that lead from one position to another."""

    start: Position
    end: Position
    events: list[LoggedEvent]


def chain(digest: bytes, *events: LoggedEvent) -> bytes:
    """The digest after the events. It is of their payloads with sorted keys, whatever order those are stored in."""
    for event in events:
        payload = event.payload
        if is_nested(data := bytes(payload)):  # A payload's own fields are always stored sorted.
            payload = msgspec.Raw(sorted_json(data))
        digest = sha256(digest + encode((event.tick, event.actor_id, event.kind, payload))).digest()
    return digest
