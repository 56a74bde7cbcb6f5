"""A part of a run as plain values. It holds all that an audit needs, in this process or another."""

from typing import Any

from msgspec import Raw, Struct

from contracts.log import LoggedEvent
from contracts.stored_spec import StoredSpec
from workers.engine import snapshots
from workers.engine.projection import Projection
from workers.engine.rules import Rules


class View(Struct, frozen=True, array_like=True):
    """What an agent saw for the turn whose first event brought the log to `length`."""

    actor_id: str
    seen: Raw
    length: int
    withheld: tuple[str, ...] = ()


class Recording(Struct, frozen=True):
    """The events after the log length `start`. `snapshot` holds the state at `start`, unless that is 0.

    calls: the action and arguments of each turn and input, by request_id.
    views: what agents saw, by the length of the log when they saw it.
    """

    uid: str
    spec: StoredSpec
    start: int
    snapshot: bytes
    events: list[LoggedEvent]
    calls: dict[str, tuple[str, dict[str, Any]]]
    views: dict[int, list[View]]

    @property
    def end(self) -> int:
        return self.start + len(self.events)

    def projection(self, rules: Rules) -> Projection:
        """Returns a new projection at `start`."""
        restored = snapshots.restore(self.snapshot, self.uid, self.spec, rules, "") if self.start else None
        return restored or Projection(self.uid, self.spec, rules)
