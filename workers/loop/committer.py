"""Committing handlers' work, and what follows when a commit is refused."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from bus.commit import Receipt, commit_each
from bus.commit_plan import Commit
from bus.connection.store import Store, Stuck
from bus.storage import headers
from bus.storage.headers import Header
from contracts.holds import Hold
from contracts.records import Record
from workers.loop.failures import failed, stuck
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
        receipts = self._send([(run.uid, work) for run, work in commits])
        for (run, work), receipt in zip(commits, receipts, strict=True):
            if receipt.outcome == "ok":
                run.looked_damaged = False
                self._report(run.header, receipt, work.holds)
                continue
            run.drop_projection()  # It may hold events that the log refused. The entries will come again.
            # This leaves the entries, since their bases may be what cannot be looked up.
            if receipt.error and work.ends_as != "failed":
                self(run, failed(run.header, receipt.error))
        return receipts

    def hold_stuck(self, uid: str, doing: str, error: Stuck) -> None:
        """A server that cannot take even a hold is as good as away, so it is waited for."""
        work = stuck(uid, doing, error)
        while True:
            with suppress(Stuck):
                commit_each(self._store, [(uid, work)])
                break
        if header := headers.read(self._store, uid):
            self._report(header, Receipt("ok"), work.holds)

    def _send(self, commits: Sequence[tuple[str, Commit]]) -> list[Receipt]:
        """A commit that never gets through holds its own run only. Its entries come again after a resume."""
        try:
            return commit_each(self._store, commits)
        except Stuck as error:
            if len(commits) > 1:
                return [receipt for each in commits for receipt in self._send([each])]
            ((uid, work),) = commits
            self.hold_stuck(uid, f"commit {len(work.messages) + len(work.repeats):,} messages", error)
            return [Receipt("moved")]
