"""Committing a handler's work, and what follows when the commit is refused."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from bus.commit import Receipt, commit
from bus.header import Header
from bus.plan import Commit
from bus.queues import Entry
from bus.store import Store
from contracts.envelopes import Queue, Record
from contracts.holds import Hold
from workers.served import ServedRun

Report = Callable[[Header, Receipt, Sequence[Hold]], None]


def stamped(work: Commit, seconds: float) -> Commit:
    """`work`, with the time on its records and `seconds` shared out among them."""
    at = round(time.time(), 4)
    each_ms = round(1000 * seconds / max(1, len(work.messages)), 3)
    work.messages = [
        replace(message, at=at, duration_ms=each_ms) if isinstance(message, Record) else message
        for message in work.messages
    ]
    if work.append and work.append.pages:
        work.fields["last_event_at"] = at
    return work


class Committer:
    def __init__(self, store: Store, report: Report) -> None:
        self._store, self._report = store, report

    def __call__(self, run: ServedRun, work: Commit, queue: Queue, entries: Sequence[Entry]) -> Receipt:
        receipt = commit(self._store, run.uid, work, queue, entries)
        if receipt.outcome == "ok":
            run.looked_damaged = False
            self._report(run.header, receipt, work.holds)
        else:
            run.drop_projection()  # It has events that the log refused. The entries come again.
        return receipt
