"""Reading what a run has in segments. Only `log.py`, `evidence.py` and the commit need to know of this tier."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from bus import keys
from bus.connection.segment_files import SegmentFiles
from bus.connection.store import Store
from bus.connection.store_url import files_of
from bus.storage.segment_format import (
    TEXT,
    Block,
    Index,
    Numbered,
    PageEnds,
    Segment,
    Span,
    subject_of,
    unpacked,
)
from contracts.encoding import decode
from contracts.errors import DatabaseError, damaged
from contracts.log import Page, Position
from contracts.records import MESSAGES, Observed, Record, record_key

_SEGMENTS, _PAGES = msgspec.json.Decoder(Segment), msgspec.json.Decoder(Page)


def page_order(page_id: bytes | str) -> tuple[int, ...]:
    return tuple(map(int, (page_id.decode() if isinstance(page_id, bytes) else page_id).split("-")))


class Sealed:
    """A run's segments at one moment, oldest first. Whatever has left Redis before that moment is in them."""

    def __init__(self, store: Store, uid: str) -> None:
        self._store, self._uid = store, uid
        latest, listed = store.each(
            [("HGET", keys.of(uid).run, "sealed"), ("LRANGE", keys.of(uid).segments, 0, -1)]
        )
        if latest and not listed:
            raise damaged("has lost the list of its segments")
        self.segments = [decode(each, _SEGMENTS) for each in listed]

    def records(self, record_keys: Collection[str]) -> dict[str, Record]:
        """Those of the records that are sealed, by key."""
        found: dict[str, Record] = {}
        wanted = self._not_of_live_turns(record_keys) if self.segments and record_keys else set()
        for lines in self._filed(lambda: set(map(subject_of, wanted))):
            new = {it.key: it for it in _records(lines) if it.key in wanted}
            found |= new
            wanted.difference_update(new)
        return found

    def text(self, key: str) -> bytes | None:
        return next((lines[0][1] for lines in self._filed(lambda: [key])), None)

    def texts(self) -> Iterator[tuple[str, bytes]]:
        for segment in self.segments:
            index = self._index(segment)
            for number in index.with_texts:
                block = self._read(segment, index.blocks[number], Block)
                yield from ((key, lines[0][1]) for key, lines in block.items() if lines[0][0] == TEXT)

    def scan(self, segment: Segment, *, after: bytes | None, until: bytes | None) -> Iterator[Record]:
        """The records of its pages between those two, in the order of their commits."""
        index = self._index(segment)

        def count_up_to(page_id: bytes) -> int:
            ends = self._page_ends(segment)
            pages = bisect_right(ends, page_order(page_id), key=lambda page: page_order(page[0]))
            return ends[pages - 1][1] if pages else 0

        blocks = (self._read(segment, span, Block) for span in index.blocks)
        lines = sorted(it for block in blocks for each in block.values() for it in each if it[0] != TEXT)
        return _records(lines[count_up_to(after) if after else 0 : count_up_to(until) if until else None])

    def has_page(self, page_id: bytes) -> bool:
        later = (it for it in self.segments if page_order(it.last_page) >= page_order(page_id))
        return (segment := next(later, None)) is not None and page_id in dict(self._page_ends(segment))

    def has_position(self, position: Position) -> bool:
        if not (position.length and (data := next(self.log_pages(after=position.length - 1), None))):
            return False
        return bool(decode(data, _PAGES).end == position)

    def log_pages(self, *, after: int) -> Iterator[bytes]:
        """The pages that end after that length."""
        for segment in self.segments[bisect_right(self.segments, after, key=lambda it: it.length) :]:
            blocks = self._index(segment).log
            for _, span in blocks[bisect_left(blocks, after + 1, key=itemgetter(0)) :]:
                yield from (page for end, page in self._read(segment, span, list[Numbered]) if end > after)

    def snapshot(self, *, until: float) -> bytes | None:
        for segment in (each for each in reversed(self.segments) if 0 < each.first_snapshot <= until):
            for length, span in reversed(self._index(segment).snapshots):
                if length <= until:
                    data: bytes = self._read(segment, span, bytes)
                    return data
        return None

    def _not_of_live_turns(self, record_keys: Collection[str]) -> set[str]:
        """A turn's Observed is its first record, and so is sealed first. Thus a turn under way needs no segment."""
        firsts = [record_key(Observed, subject_of(key)) for key in record_keys]
        page_ids = self._store.do(lambda client: client.hmget(keys.of(self._uid).records, firsts))
        return {key for key, page_id in zip(record_keys, page_ids, strict=True) if not page_id}

    def _filed(self, subjects: Callable[[], Collection[str]]) -> Iterator[list[Numbered]]:
        """What each segment has under the subjects that are still wanted, from the newest on.

        A damaged segment matters only if something is still wanted at the end, since it may have had that.
        """
        damage = None
        for segment in reversed(self.segments):
            if not (wanted := subjects()):
                return
            try:
                by_block, index = defaultdict(list), self._index(segment)
                for subject in wanted:
                    for span in index.blocks_for(subject):
                        by_block[span].append(subject)
                for span, here in by_block.items():
                    block = self._read(segment, span, Block)
                    yield from (block[subject] for subject in here if subject in block)
            except DatabaseError as error:
                if error.code != "segment_damaged":
                    raise
                damage = error
        if damage and subjects():
            raise damage

    def _index(self, segment: Segment) -> Index:
        index: Index = _indexes(self._files(), segment.name, segment.index, Index)
        return index

    def _page_ends(self, segment: Segment) -> PageEnds:
        ends: PageEnds = self._read(segment, self._index(segment).pages, PageEnds)
        return ends

    def _read(self, segment: Segment, span: Span, shape: Any) -> Any:
        return _blocks(self._files(), segment.name, span, shape)

    def _files(self) -> SegmentFiles:
        if files := files_of(self._store):
            return files
        raise damaged("no longer says where its runs are sealed")


def _frame(files: SegmentFiles, name: str, span: Span, shape: Any) -> Any:
    try:
        return unpacked(files.get(name, *span), shape)
    except ValueError:
        raise DatabaseError(
            "segment_damaged",
            f"A part of the run cannot be read: the segment {files.place_of(name)} is missing or damaged. Restore "
            "that file from a backup, or remove the run with `hortus rm`. No other run needs it.",
        ) from None


_indexes, _blocks = lru_cache(maxsize=1024)(_frame), lru_cache(maxsize=8)(_frame)


def _records(lines: Iterable[Numbered]) -> Iterator[Record]:
    return (record for _, line in lines if isinstance(record := decode(line, MESSAGES), Record))
