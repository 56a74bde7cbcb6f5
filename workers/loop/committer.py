"""Committing handlers' work, and what follows when a commit is refused."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from bus.commit import Receipt, commit_each
from bus.commit_plan import Commit
from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header
from contracts.holds import Hold
from contracts.records import Record
from workers.loop.failures import failed
from workers.loop.served_run import ServedRun
from workers.redaction import stored_text

Report = Callable[[Header, Receipt, Sequence[Hold]], None]


def stamped(work: Commit, seconds: float) -> Commit:
    """Put the time on the records of `work`, and share out `seconds` among them as their durations."""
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

    def __call__(self, run: ServedRun, work: Commit) -> None:
        self.each([(run, work)])

    def each(self, commits: Sequence[tuple[ServedRun, Commit]]) -> list[Receipt]:
        for run, work in commits:
            for topic, text in run.new_warnings().items():
                work.fields |= headers.warning_fields(topic, stored_text(text))
        receipts = commit_each(self._store, [(run.uid, work) for run, work in commits])
        for (run, work), receipt in zip(commits, receipts, strict=True):
            if receipt.outcome == "ok":
                run.looked_damaged = False
                self._report(run.header, receipt, work.holds)
                continue
            run.drop_projection()  # It may hold events that the log refused. The entries will come again.
            if receipt.error:  # It leaves the entries, since their bases may be what cannot be looked up.
                self(run, failed(run.header, receipt.error))
        return receipts
