"""Starting and resuming are one mechanism: mark the run running in a pool, and wake it.

What is outstanding needs no list. The agent role observes for whoever the log says is due, and each
stage that has a record passes it on, so work begins again exactly where the records end.
"""

from dataclasses import dataclass

from bus import log, members, runs
from bus.header import ENDED, Header
from bus.store import Store, store_full
from contracts.pinned import PinnedSpec
from contracts.spec import Limits


@dataclass(frozen=True)
class Changes:
    """What the user wants otherwise from now on: accepted code, and new limits."""

    spec: PinnedSpec | None = None
    limits: Limits | None = None


def can_resume(run: Header, changes: Changes) -> bool:
    """A driver that was changed may have more to do, although it had finished."""
    return run.status not in ENDED or bool(run.driver and changes.spec and run.status == "finished")


def resume(store: Store, run: Header, pool: str, changes: Changes, *, epoch: str | None = None) -> bool:
    """False if the run has ended, or another resume came after `run` was read."""
    log.require_whole(store, run.uid, run.position)
    if store.is_disk_full():
        raise store_full()
    # A hold that stops the run comes back by itself if its cause is still there.
    released = [hold.id for hold in runs.holds(store, run.uid) if hold.stops_run]
    live = [member.name for member in members.alive(store)]
    return runs.resume(
        store, run, pool, live=live, released=released, epoch=epoch, spec=changes.spec, limits=changes.limits
    )
