"""The one commit: how any work takes effect.

It records each outcome under its stage and request_id, appends events if the log is where the writer
left it, sends the follow-ups and deletes the entries that it answers, all in one script. Safety comes
from here and not from timing: whatever two workers do at once, the first commit stands.

The script takes a batch whole or not at all, and says why not. If some records exist already, the batch
is sent again with the first results in their place. If some stand on what a rolled-back store no longer
has, it is sent again without them. The commits of several runs can share a round trip, and nothing else.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from bus import evidence
from bus.plan import Commit, Plan
from bus.queues import SETTLED_BY, Entry
from bus.scripts import Invocation
from bus.store import Store
from contracts.encoding import encode
from contracts.envelopes import Queue, Record
from contracts.errors import DatabaseError
from contracts.log import Position


class Submission(NamedTuple):
    """`work`, as the answer to `entries` of a run's `queue`."""

    uid: str
    work: Commit
    queue: Queue
    entries: Sequence[Entry] = ()


class Receipt(NamedTuple):
    """Only with `ok` was anything done.

    moved: the log is not as the writer thought.
    gone: the run was removed, or has ended.
    damaged: a first result is indexed, and cannot be read.
    """

    outcome: Literal["ok", "moved", "gone", "damaged"]
    recorded: Sequence[Record] = ()
    repeated: Sequence[Record] = ()


def commit(store: Store, uid: str, work: Commit, queue: Queue, entries: Sequence[Entry] = ()) -> Receipt:
    (receipt,) = commit_each(store, [Submission(uid, work, queue, entries)])
    if receipt.outcome == "damaged":
        raise evidence.lost()
    return receipt


def commit_each(store: Store, submissions: Sequence[Submission]) -> list[Receipt]:
    if not submissions:
        return []
    offers = {place: _Offer(store, submission) for place, submission in enumerate(submissions)}
    receipts: dict[int, Receipt] = {}
    overflow = store.is_disk_full()
    while offers:
        try:
            replies = store.scripts(
                "commit", [offer.invocation(overflow=overflow) for offer in offers.values()]
            )
        except DatabaseError as error:
            if error.code != "store_full" or overflow:
                raise
            overflow = True  # What is in hand was paid for: it goes in over the limit, and the run pauses.
            continue
        for place, reply in zip(list(offers), replies, strict=True):
            if receipt := offers[place].hear(*reply):
                receipts[place] = receipt
                del offers[place]
    return [receipts[place] for place in range(len(submissions))]


class _Offer:
    """One submission, as it stands after what the script has said of it so far."""

    def __init__(self, store: Store, submission: Submission) -> None:
        self._store, self._submission = store, submission
        self._unreadable: dict[str, bytes] = {}
        self._begin()

    def _begin(self) -> None:
        self._uid, self._work, self._queue, self._entries = self._submission
        self._repeats = {record.key: record for record in self._work.repeats}
        self._fresh: dict[str, Record] = {}
        self._first_pages: set[bytes] = set()
        for message in self._work.messages:
            if isinstance(message, Record) and (key := message.key) not in self._repeats:
                self._fresh.setdefault(key, message)

    def invocation(self, *, overflow: bool) -> Invocation:
        signals = [message for message in self._work.messages if not isinstance(message, Record)]
        plan = Plan(queue=self._queue, overflow=overflow, has_repeats=bool(self._repeats))
        blobs = plan.fill(self._work, self._fresh, [*self._repeats.values(), *signals], self._entries)
        plan.bases += map(bytes.decode, self._first_pages)
        return self._uid, (encode(plan), *blobs)

    def hear(self, outcome: bytes, details: Any = None) -> Receipt | None:
        """None if it is to be sent again."""
        if outcome == b"ok":
            return Receipt("ok", list(self._fresh.values()), list(self._repeats.values()))
        if outcome == b"gone":
            return Receipt("gone")
        if outcome == b"moved" or self._work.append or self._work.stands_on:
            return Receipt("moved")
        if outcome == b"repeat":
            return self._use_first_results(
                dict(zip(map(bytes.decode, details[::2]), details[1::2], strict=True))
            )
        if outcome == b"forgotten":
            return self._leave_out_forgotten(details)
        off_the_log = {Position(int(length), digest.decode()) for length, digest in details}
        turns = (record.turn for record in (self._fresh | self._repeats).values())
        self._leave_out({turn.request_id for turn in turns if turn.position in off_the_log})
        return None

    def _use_first_results(self, page_ids: dict[str, bytes]) -> Receipt | None:
        try:
            self._repeats |= evidence.fetch(self._store, self._uid, page_ids)
        except DatabaseError as error:
            if error.code != "store_damaged":
                raise
            if page_ids == self._unreadable:
                return Receipt("damaged")
            self._unreadable = page_ids  # The store may have been rolled back since it named them.
            return None
        self._first_pages.update(page_ids.values())
        self._fresh = {key: record for key, record in self._fresh.items() if key not in self._repeats}
        return None

    def _leave_out_forgotten(self, bases: list[bytes]) -> Receipt | None:
        if self._first_pages.intersection(bases):  # The first results are no longer on record.
            self._begin()
            return None
        if self._queue not in SETTLED_BY:
            return Receipt("moved")
        work = self._work
        lost = [entry for entry in (*self._entries, *work.kept) if entry.basis in bases]
        void = {entry.request.decode(errors="replace") for entry in lost}
        self._entries = [entry for entry in self._entries if entry.basis not in bases]
        self._work = replace(
            work,
            kept=[entry for entry in work.kept if entry.basis not in bases],
            holds=[hold for hold in work.holds if hold.subject not in void],
        )
        self._leave_out(void)
        return None

    def _leave_out(self, request_ids: set[str]) -> None:
        self._fresh, self._repeats = (
            {key: record for key, record in records.items() if record.turn.request_id not in request_ids}
            for records in (self._fresh, self._repeats)
        )
