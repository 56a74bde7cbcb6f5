"""Committing handlers' work, and what follows when a commit is refused."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bus import evidence
from bus.commit import Receipt, Submission, commit_each
from bus.header import Header
from bus.plan import Commit
from bus.queues import Entry
from bus.store import Store
from contracts.envelopes import Queue, Record
from contracts.holds import Hold
from workers.loop.failures import failed
from workers.served import ServedRun

Report = Callable[[Header, Receipt, Sequence[Hold]], None]


class Done(NamedTuple):
    """`work` answers `entries` of the run's `queue`."""

    run: ServedRun
    work: Commit
    queue: Queue
    entries: Sequence[Entry] = ()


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

    def __call__(self, *done: Done) -> list[Receipt]:
        submissions = [Submission(run.uid, work, queue, entries) for run, work, queue, entries in done]
        receipts = commit_each(self._store, submissions)
        for each, receipt in zip(done, receipts, strict=True):
            if receipt.outcome == "ok":
                each.run.looked_damaged = False
                self._report(each.run.header, receipt, each.work.holds)
                continue
            each.run.drop_projection()  # It has events that the log refused. The entries come again.
            if receipt.outcome == "damaged":
                self(each._replace(work=failed(each.run.header, evidence.lost())))
        return receipts
