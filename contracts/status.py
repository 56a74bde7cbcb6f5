"""A run's statuses, and the changes between them. The Lua scripts get their table from this one."""

from typing import Literal

Status = Literal["running", "paused", "finished", "failed", "cancelled"]
# "interrupted" is never stored. Users see it for a running run that no worker serves.
ShownStatus = Literal["running", "interrupted", "paused", "finished", "failed", "cancelled"]

# Each change, with the statuses that allow it and the status that it leads to. Any other change does nothing.
CHANGES: dict[str, tuple[tuple[Status, ...], Status]] = {
    "paused": (("running",), "paused"),
    "resumed": (("running", "paused"), "running"),
    "reopened": (("finished",), "running"),  # A driver with new settings may have more to do.
    "finished": (("running", "paused"), "finished"),
    "failed": (("running", "paused"), "failed"),
    "cancelled": (("running", "paused"), "cancelled"),
}
ENDED = ("finished", "failed", "cancelled")


def allows(status: Status, change: str) -> bool:
    return status in CHANGES[change][0]
