"""A stretch of a run as plain values: all that an audit needs, here or in another process."""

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


class Recording(Struct, frozen=True):
    """The events after the length `start`, which `snapshot` stands for unless that is 0.

    calls: the action and arguments of each turn and input, by request_id.
    views: by the length of the log at which they were taken.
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
        """A new one, at the start."""
        restored = snapshots.restore(self.snapshot, self.uid, self.spec, rules, "") if self.start else None
        return restored or Projection(self.uid, self.spec, rules)
