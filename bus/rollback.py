"""What is left of a commit after the store has been rolled back.

A failover, or a restart without fsync, can make the server forget its latest writes while a worker still has
work that was built on them. So work says what it was built on, in two ways. Each record has the position of
the log that its agent saw. Each queue entry has its basis, which is the latest page of evidence that its task
may have read.

`commit.lua` refuses a commit if such a position or page is gone, and names them. The functions here leave out
the requests that depend on them. The rest may have been paid for, and is committed. Nothing else needs repair:
the run's queues were rolled back too, so they ask again for whatever is missing.
"""

from collections.abc import Container, Iterable
from dataclasses import replace

from bus.commit_plan import Commit
from contracts import ids
from contracts.log import Position
from contracts.records import Envelope, Record


def without_forgotten(work: Commit, bases: Container[bytes]) -> Commit:
    """Leave out the tasks that were taken when one of these lost pages was the latest."""
    lost = [entry for entry in (*work.entries, *work.kept) if entry.basis in bases]
    request_ids = {entry.request.decode(errors="replace") for entry in lost}
    return replace(
        _without(work, request_ids),
        entries=[entry for entry in work.entries if entry.basis not in bases],
        kept=[entry for entry in work.kept if entry.basis not in bases],
        holds=[hold for hold in work.holds if hold.subject not in request_ids],
    )


def without_diverged(work: Commit, records: Iterable[Record], positions: Container[Position]) -> Commit:
    """Leave out the requests of those `records` whose agent saw a log that no longer exists."""
    return _without(work, {each.turn.request_id for each in records if each.turn.position in positions})


def _without(work: Commit, request_ids: Container[str]) -> Commit:
    def stays(message: Envelope) -> bool:
        own = message.turn.request_id if isinstance(message, Record) else None
        return own is None or not (own in request_ids or ids.turn_of(own) in request_ids)

    return replace(work, messages=[*filter(stays, work.messages)], repeats=[*filter(stays, work.repeats)])
