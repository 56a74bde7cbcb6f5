"""The commit: the only way in which work takes effect.

A handler returns a `Commit`, and one Lua script applies it. The script stores each record under its stage and
request_id, appends the events, sends the next messages and deletes the queue entries that were answered. It does
all of that or none of it, so a worker may die at any moment.

Two workers may do the same work at once. Timing does not keep that safe; these checks do:

- Events are appended only if the log still ends where the writer saw it end. Otherwise the writer starts again.
- A record is stored only if its key is new. Otherwise the first record is sent on in its place.
- Work that was built on writes which the store has since lost is left out. See `rollback.py`.
- What is sealed is no longer in Redis, so for work that is old enough the writer looks in the segments.

The commits of several runs can share a round trip, but each succeeds or fails by itself.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal, NamedTuple

from bus.commit_plan import Commit, CommitPlan, InSegments, made_moot_by, positions_of
from bus.connection.scripts import Invocation
from bus.connection.store import Store
from bus.rollback import without_diverged, without_forgotten
from bus.storage import evidence, headers
from bus.storage.headers import Header
from bus.storage.sealed import Sealed
from contracts.encoding import encode
from contracts.errors import SEGMENT_ERRORS, DatabaseError
from contracts.log import Position
from contracts.records import Record
from contracts.routes import TASK_RESULTS

_UNREADABLE = ("store_damaged", *SEGMENT_ERRORS)


class Standing(NamedTuple):
    """What turns in progress need to know after their steps: the header, the latest page and who claims each."""

    header: Header | None
    basis: bytes
    claims: dict[bytes, bytes]


class Receipt(NamedTuple):
    """How a commit ended. Nothing was written unless the outcome is `ok`.

    moved: the log is not as the writer thought.
    gone: the run was removed, or has ended.
    damaged: a first record or a segment cannot be read, as `error` says.
    """

    outcome: Literal["ok", "moved", "gone", "damaged"]
    recorded: Sequence[Record] = ()
    repeated: Sequence[Record] = ()
    standing: Standing | None = None
    error: DatabaseError | None = None


def commit(store: Store, uid: str, work: Commit) -> Receipt:
    (receipt,) = commit_each(store, [(uid, work)])
    if receipt.error:
        raise receipt.error
    return receipt


def commit_each(store: Store, commits: Sequence[tuple[str, Commit]]) -> list[Receipt]:
    """Each commit comes with the uid of its run."""
    if not commits:
        return []
    pending = {index: _Pending(store, uid, work) for index, (uid, work) in enumerate(commits)}
    receipts: dict[int, Receipt] = {}
    overflow = store.is_disk_full()
    while pending:
        try:
            replies = store.scripts("commit", [each.invocation(overflow) for each in pending.values()])
        except DatabaseError as error:
            if error.code != "store_full" or overflow:
                raise
            overflow = True  # This work was paid for, so it goes in over the limit, and the run pauses.
            continue
        for index, reply in zip(list(pending), replies, strict=True):
            if receipt := pending[index].read_reply(*reply):
                receipts[index] = receipt
                del pending[index]
    return [receipts[index] for index in range(len(commits))]


class _Pending:
    """A commit that is sent, corrected and sent again until the script gives a final answer."""

    def __init__(self, store: Store, uid: str, work: Commit) -> None:
        self._store, self._uid = store, uid
        self._original = self._work = work
        self._first_records: dict[str, Record] = {}
        self._first_pages: set[bytes] = set()
        self._unreadable: dict[str, bytes] = {}
        self._sealed = InSegments()

    def invocation(self, overflow: bool) -> Invocation:
        work, signals, firsts = self._work, [], {**self._first_records, **self._sealed.records}
        self._fresh: dict[str, Record] = {}
        self._repeats = {record.key: record for record in work.repeats}
        for message in work.messages:
            if not isinstance(message, Record):
                signals.append(message)
            elif (key := message.key) in firsts:
                self._repeats[key] = firsts[key]
            elif key not in self._repeats:
                self._fresh.setdefault(key, message)
        for record in [each for key in self._fresh if key in work.derived for each in work.derived[key]]:
            if (key := record.key) in firsts:
                self._repeats[key] = firsts[key]
            else:
                self._fresh[key] = record
        plan = CommitPlan(queue=work.queue, overflow=overflow, has_repeats=bool(self._repeats))
        blobs = plan.fill(work, self._fresh, [*self._repeats.values(), *signals], self._sealed)
        plan.bases += set(map(bytes.decode, self._first_pages)) - self._sealed.bases
        return self._uid, (encode(plan), *blobs)

    def read_reply(self, outcome: bytes, details: Any = None) -> Receipt | None:
        """Returns None if the commit has been corrected, and must be sent again."""
        if outcome == b"ok":
            standing = self._standing(*details) if details else None
            return Receipt("ok", list(self._fresh.values()), list(self._repeats.values()), standing)
        if outcome == b"gone":
            return Receipt("gone")
        if outcome == b"sealed":
            return self._look_in_segments()
        if outcome == b"moved" or self._work.append or self._work.stands_on:
            return Receipt("moved")
        if outcome == b"repeat":
            page_ids = dict(zip(map(bytes.decode, details[::2]), details[1::2], strict=True))
            return self._use_first_records(page_ids)
        if outcome == b"diverged":
            positions = {Position(int(length), digest.decode()) for length, digest in details}
            self._work = without_diverged(self._work, (self._fresh | self._repeats).values(), positions)
        elif self._first_pages.intersection(details):  # The first records were rolled back, so ours count.
            self._work, self._first_records, self._first_pages = self._original, {}, set()
            self._sealed = InSegments()
        elif self._work.queue in TASK_RESULTS:
            self._work = without_forgotten(self._work, details)
        else:
            return Receipt("moved")
        return None

    def _standing(self, fields: list[bytes], basis: bytes, claims: list[bytes]) -> Standing:
        requests = (entry.request for entry in self._work.kept)
        return Standing(
            headers.parse(map(bytes.decode, fields)), basis, dict(zip(requests, claims, strict=True))
        )

    def _look_in_segments(self) -> Receipt | None:
        work = self._work
        records = [it for it in chain(work.messages, *work.derived.values()) if isinstance(it, Record)]
        bases = {entry.basis for entry in (*work.entries, *work.kept) if entry.basis} | self._first_pages
        try:
            sealed = Sealed(self._store, self._uid)
            firsts = sealed.records({record.key for record in records})
            results = sealed.records([key for hold in work.holds for key in made_moot_by(hold)])
            positions = positions_of(work, chain(records, self._repeats.values(), firsts.values()))
            self._sealed = InSegments(
                latest=sealed.segments[-1].name if sealed.segments else "",
                records=firsts,
                positions=frozenset(filter(sealed.has_position, positions)),
                bases=frozenset(map(bytes.decode, filter(sealed.has_page, bases))),
            )
        except DatabaseError as error:
            if error.code not in _UNREADABLE:
                raise
            return Receipt("damaged", error=error)
        self._work = replace(
            work, holds=[it for it in work.holds if results.keys().isdisjoint(made_moot_by(it))]
        )
        return Receipt("moved") if firsts and (work.append or work.stands_on) else None

    def _use_first_records(self, page_ids: dict[str, bytes]) -> Receipt | None:
        try:
            self._first_records |= evidence.fetch(self._store, self._uid, page_ids)
        except DatabaseError as error:
            if error.code not in _UNREADABLE:
                raise
            if page_ids == self._unreadable:
                return Receipt("damaged", error=error)
            self._unreadable = page_ids  # The store may have been rolled back since it named these pages.
            return None
        self._first_pages.update(page_ids.values())
        self._sealed = InSegments()  # These may stand on other positions.
        return None
