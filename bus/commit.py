"""The one commit: how any work takes effect.

It records each outcome under its stage and request_id, appends events if the log is where the writer
left it, sends the follow-ups and deletes the entries that it answers, all in one script. Safety comes
from here and not from timing: whatever two workers do at once, the first commit stands.

The script takes a batch whole or not at all, and says why not. If some records exist already, the batch
is sent again with the first results in their place. If some stand on what a rolled-back store no longer
has, it is sent again without them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from bus import evidence
from bus.plan import Commit, Plan
from bus.queues import SETTLED_BY, Entry
from bus.store import Store
from contracts.encoding import encode
from contracts.envelopes import Queue, Record
from contracts.errors import DatabaseError
from contracts.log import Position


class Receipt(NamedTuple):
    """`moved`: the log is not as the writer thought, and nothing was done. `gone`: nor will it be."""

    outcome: Literal["ok", "moved", "gone"]
    recorded: Sequence[Record] = ()
    repeated: Sequence[Record] = ()


def commit(store: Store, uid: str, work: Commit, queue: Queue, entries: Sequence[Entry] = ()) -> Receipt:
    """Make `work` take effect as the answer to `entries` of `queue`."""
    signals = [message for message in work.messages if not isinstance(message, Record)]
    repeats = {record.key: record for record in work.repeats}
    fresh = {record.key: record for record in reversed(work.messages) if isinstance(record, Record)}
    fresh = {key: record for key, record in reversed(fresh.items()) if key not in repeats}
    overflow, unreadable = store.is_disk_full(), None
    first_pages: set[bytes] = set()
    while True:
        plan = Plan(queue=queue, overflow=overflow, has_repeats=bool(repeats))
        blobs = plan.fill(work, list(fresh.values()), [*repeats.values(), *signals], entries)
        plan.bases += (page.decode() for page in first_pages)
        try:
            outcome, *details = store.script("commit", uid, encode(plan), *blobs)
        except DatabaseError as error:
            if error.code != "store_full" or overflow:
                raise
            overflow = True  # What is in hand was paid for: it goes in over the limit, and the run pauses.
            continue
        if outcome == b"ok":
            return Receipt("ok", list(fresh.values()), list(repeats.values()))
        if outcome == b"gone":
            return Receipt("gone")
        if outcome == b"moved" or work.append or work.stands_on:
            return Receipt("moved")
        if outcome == b"forgotten":
            if first_pages.intersection(details[0]):  # The first results are no longer on record.
                return commit(store, uid, work, queue, entries)
            if queue not in SETTLED_BY:
                return Receipt("moved")
            lost_entries = [entry for entry in (*entries, *work.kept) if entry.basis in details[0]]
            void = {entry.request.decode(errors="replace") for entry in lost_entries}
            entries = [entry for entry in entries if entry.basis not in details[0]]
            work = replace(work, kept=[entry for entry in work.kept if entry.basis not in details[0]])
            work.holds = [hold for hold in work.holds if hold.subject not in void]
            fresh, repeats = _without(void, fresh, repeats)
        elif outcome == b"repeat":
            page_ids = dict(zip(map(bytes.decode, details[0][::2]), details[0][1::2], strict=True))
            try:
                repeats |= evidence.fetch(store, uid, page_ids)
                first_pages.update(page_ids.values())
            except DatabaseError:
                if page_ids == unreadable:
                    raise
                unreadable = page_ids  # The store may have been rolled back since it named them.
            fresh = {key: record for key, record in fresh.items() if key not in repeats}
        else:
            lost = {Position(int(length), digest.decode()) for length, digest in details[0]}
            void = {each.turn.request_id for each in (fresh | repeats).values() if each.turn.position in lost}
            fresh, repeats = _without(void, fresh, repeats)


def _without(request_ids: set[str], *batches: dict[str, Record]) -> list[dict[str, Record]]:
    return [
        {key: each for key, each in batch.items() if each.turn.request_id not in request_ids}
        for batch in batches
    ]
