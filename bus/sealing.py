"""Sealing: moving a run's older pages out of Redis, into a segment.

The segment is written and made durable first. One script then lists it, moves the run's watermark and deletes
what it holds. So a kill at any point loses nothing, and at worst leaves a file that nothing lists.

Of a live run, only turns that the log has answered are sealed. The watermark is the log's length by then, so any
work on a sealed turn has a position below it. Only for such work does a commit look in the segments.
"""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice, takewhile
from operator import methodcaller
from typing import Any, NamedTuple, TypeVar

import msgspec

from bus import keys
from bus.connection.segment_files import SegmentFiles
from bus.connection.store import Store
from bus.storage import evidence, headers
from bus.storage.compression import unpack
from bus.storage.headers import Header
from bus.storage.sealed import Sealed
from bus.storage.segment_format import TEXT, Numbered, Parts, Segment, packed, subject_of
from contracts import ids
from contracts.encoding import decode, encode
from contracts.log import Position
from contracts.records import MESSAGES, Answered, Record, record_key
from contracts.status import ENDED

T = TypeVar("T")

SEGMENT_BYTES = 32 << 20  # Of the evidence, and as much again of the log and of the snapshots, unpacked.
SMALLEST_LIVE_BYTES = 1 << 20
DUE_BYTES = 8 << 20  # A run that is being written is sealed whenever it has stored this much more, packed.
_PAGES_PER_READ = 16
_TEXT_KEY = re.compile(rb"text:[0-9a-f]{32}")


class Overtaken(Exception):
    """The run was sealed by another, removed or rolled back while a segment was made. Nothing has changed."""


class _Plan(msgspec.Struct):
    """All that `seal.lua` needs to understand.

    after: the name of the segment before.
    position, bases: a place in the log, and pages of evidence, which a rollback must not have forgotten.
    keys, last_ids: what to delete from the index, and up to where from the evidence, the log and the snapshots.
    """

    number: int
    after: str
    has_ended: bool
    position: tuple[str, str]
    bases: list[str]
    fields: list[str]
    keys: list[str]
    last_ids: list[str]


class _Page(NamedTuple):
    """A page of evidence.

    lines: each record's key and bytes, with the texts that it is the first to name.
    answers: the key of each turn's Answered, with the length of the log that the turn saw.
    """

    id: bytes
    lines: list[tuple[str, bytes, dict[str, bytes]]]
    answers: dict[str, int]

    def size(self) -> int:
        return sum(len(data) + sum(map(len, texts.values())) for _, data, texts in self.lines)


def may_seal_live(store: Store, run: Header) -> bool:
    """A worker of release 0.1.0 knows no segments, and a fleet may still have one. A driver waits on the pages."""
    return not run.driver and (run.schema_version > 1 or store.server is not None)


def seal_copy(store: Store, files: SegmentFiles, fields: Mapping[str, Any]) -> None:
    """Seal what a copy has so far. It has all its log, but its header's `fields` are not stored yet."""
    store.force("SADD", keys.COPIES, fields["uid"])
    while True:
        stored = store.do(lambda client: client.hgetall(keys.of(fields["uid"]).run))
        own = {name.decode(): value.decode() for name, value in stored.items()}
        run = headers.parse(headers.flatten({**fields, **own, "status": "paused"}))
        if not (run and stored and seal(store, files, run, all_texts=True)):
            return


def remove_abandoned_copies(store: Store, files: SegmentFiles) -> None:
    """The keys of a copy whose writer died expire, and its segments do not."""
    for uid in map(bytes.decode, store.do(lambda client: client.smembers(keys.COPIES))):
        status, copier = store.do(methodcaller("hmget", keys.of(uid).run, "status", "copier"))
        if not (status or copier):
            files.delete_run(uid)
        if status or not copier:
            store.do(methodcaller("srem", keys.COPIES, uid))


def seal(store: Store, files: SegmentFiles, run: Header, *, all_texts: bool = False) -> bool:
    """Seal one segment, if the run has enough for one. Returns whether there may be more to seal."""
    has_ended, run_keys = run.status in ENDED, keys.of(run.uid)
    if has_ended:  # Late work may still come, and it stands at the log's very end.
        pages, position = list(_within_a_segment(_pages(store, run.uid), _Page.size)), run.position
        watermark, log_end, snapshots_end = run.length + 1, "+", "+"
    else:  # The log lags behind the evidence, so that a worker that keeps up needs no sealed page.
        pages, position = _answered_pages(store, run)
        oldest_seen = min((length for page in pages for length in page.answers.values()), default=0)
        watermark, log_end = position.length, f"{max(0, oldest_seen - 1)}-0"
        latest = store.do(lambda client: client.xrevrange(run_keys.snapshot, count=1))
        snapshots_end = f"{_length(latest[0][0]) - 1}-0" if latest and pages else "0-0"
    is_full = sum(map(_Page.size, pages)) >= SEGMENT_BYTES
    pages = _whole_turns(pages) if is_full or not has_ended else pages
    subjects = _by_subject(pages)
    # No record names a bundle, and a copy's texts come last. A driver's bundles stay, since its episodes use them.
    if (has_ended or all_texts) and not (is_full or run.driver):
        others = (pair for pair in evidence.live_texts(store, run.uid) if pair[0] not in subjects)
        subjects |= {key: [(TEXT, text)] for key, text in _within_a_segment(others, lambda it: len(it[1]))}
    log = _by_length(store, run_keys.log, b"events", log_end)
    snapshots = _by_length(store, run_keys.snapshot, b"snapshot", snapshots_end)
    size = sum(len(data) for _, data in chain(log, snapshots, *subjects.values()))
    if not (pages or size) or (size < SMALLEST_LIVE_BYTES and not has_ended):
        return False
    counts = accumulate(len(page.lines) for page in pages)
    parts = Parts(log, snapshots, subjects, list(zip((page.id for page in pages), counts, strict=True)))
    _write(store, files, run, parts, pages, position, watermark)
    return is_full or size >= SEGMENT_BYTES


def _write(
    store: Store,
    files: SegmentFiles,
    run: Header,
    parts: Parts,
    pages: Sequence[_Page],
    position: Position,
    watermark: int,
) -> None:
    before, (data, index) = Sealed(store, run.uid).segments, packed(parts)
    last, page_ids = before[-1] if before else Segment("", (0, 0), 0, "0-0"), [it.id.decode() for it in pages]
    segment = Segment(
        name=f"{run.uid}/{len(before):06}-{secrets.token_hex(4)}.segment",
        index=index,
        length=parts.log[-1][0] if parts.log else last.length,
        last_page=page_ids[-1] if pages else last.last_page,
        first_snapshot=parts.snapshots[0][0] if parts.snapshots else 0,
    )
    fields = {"sealed": segment.name, "sealed_below": watermark, "sealed_bytes": run.sealed_bytes + len(data)}
    texts = (subject for subject, lines in parts.subjects.items() if lines[0][0] == TEXT)
    plan = _Plan(
        number=len(before),
        after=last.name if last.name == run.sealed else "?",
        has_ended=run.status in ENDED,
        position=(str(position.length), position.digest),
        bases=[*page_ids[_PAGES_PER_READ - 1 :: _PAGES_PER_READ], *page_ids[-1:]],  # The last of each read.
        fields=headers.flatten(fields),
        keys=[*(key for page in pages for key, _, _ in page.lines), *texts],
        last_ids=[
            segment.last_page if pages else "",
            *(f"{each[-1][0]}-0" if each else "" for each in (parts.log, parts.snapshots)),
        ],
    )
    files.put(segment.name, data)
    if not store.script("seal", run.uid, encode(plan), encode(segment)):
        files.delete(segment.name)
        raise Overtaken


def _answered_pages(store: Store, run: Header) -> tuple[list[_Page], Position]:
    """The oldest pages whose turns have all been answered, and where the log stood by then."""
    unread = _within_a_segment(_pages(store, run.uid), _Page.size)
    pages, position = _answered(store, run, list(islice(unread, 1)))  # Often the first has a turn under way.
    return _answered(store, run, [*pages, *unread]) if pages else (pages, position)


def _answered(store: Store, run: Header, pages: Sequence[_Page]) -> tuple[list[_Page], Position]:
    run_keys, wanted = keys.of(run.uid), dict(chain.from_iterable(page.answers.items() for page in pages))
    looks = [("HMGET", run_keys.records, "", *wanted), ("HMGET", run_keys.run, "length", "digest")]
    (_, *page_ids), (length, digest) = store.each(looks)
    missing = {key for key, page_id in zip(wanted, page_ids, strict=True) if not page_id}
    missing -= Sealed(store, run.uid).records(missing).keys()  # A late record follows its turn's answer.
    position = Position(int(length), digest.decode()) if length else run.position
    return list(takewhile(lambda page: missing.isdisjoint(page.answers), pages)), position


def _whole_turns(pages: list[_Page]) -> list[_Page]:
    """Stop where no turn is cut in two, unless that halves the segment. A turn's parts compress best together."""
    under_way, end = set[str](), 0
    for count, page in enumerate(pages, 1):
        under_way.update(page.answers)
        under_way.difference_update(key for key, _, _ in page.lines)
        end = end if under_way else count
    return pages[:end] if 2 * end > len(pages) else pages


def _pages(store: Store, uid: str) -> Iterator[_Page]:
    seen = set[bytes]()

    def texts_named_in(data: bytes) -> dict[str, bytes]:
        texts: dict[str, bytes] = {}
        while named := [key for key in dict.fromkeys(_TEXT_KEY.findall(data)) if key not in seen]:
            seen.update(named)
            blobs = store.do(methodcaller("hmget", keys.of(uid).records, named))
            found = {key.decode(): unpack(blob) for key, blob in zip(named, blobs, strict=True) if blob}
            texts, data = texts | found, b"".join(found.values())  # A text may name further ones.
        return texts

    for page_id, data in _entries(store, keys.of(uid).evidence, b"records", "+"):
        page = _Page(page_id, [], {})
        for line in data.splitlines():
            if isinstance(record := decode(line, MESSAGES), Record):
                page.lines.append((record.key, line, texts_named_in(line)))
                answer = record_key(Answered, ids.turn_of(record.turn.request_id))
                page.answers[answer] = record.turn.position.length
        yield page


def _by_subject(pages: Iterable[_Page]) -> dict[str, list[Numbered]]:
    groups: dict[str, dict[str, list[Numbered]]] = {}
    for number, (key, data, texts) in enumerate(line for page in pages for line in page.lines):
        subject = subject_of(key)
        group = groups.setdefault(subject, {subject: []})
        group[subject].append((number, data))
        group.update((text_key, [(TEXT, text)]) for text_key, text in texts.items())
    return dict(chain.from_iterable(group.items() for group in groups.values()))


def _by_length(store: Store, stream: str, field: bytes, until: str) -> list[Numbered]:
    entries = _within_a_segment(_entries(store, stream, field, until), lambda entry: len(entry[1]))
    return [(_length(entry_id), data) for entry_id, data in entries]


def _entries(store: Store, stream: str, field: bytes, until: str) -> Iterator[tuple[bytes, bytes]]:
    start: bytes | None = b"-"
    while start:
        entries = store.do(methodcaller("xrange", stream, start, until, _PAGES_PER_READ))
        yield from ((entry_id, unpack(fields.get(field, b""))) for entry_id, fields in entries)
        start = b"(" + entries[-1][0] if len(entries) == _PAGES_PER_READ else None


def _within_a_segment(values: Iterable[T], size_of: Callable[[T], int]) -> Iterator[T]:
    size = 0
    for value in values:
        yield value
        if (size := size + size_of(value)) >= SEGMENT_BYTES:
            return


def _length(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[0])
