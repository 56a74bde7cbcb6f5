"""Reading a run's log. Each page's id is the log's length after it, so any position is found at once."""

from collections.abc import Iterator
from math import inf
from operator import methodcaller

import msgspec

from bus import keys
from bus.connection.store import Store
from bus.storage.compression import unpack
from bus.storage.headers import Header
from bus.storage.sealed import Sealed
from contracts.encoding import decode
from contracts.errors import damaged
from contracts.log import TICK_ENDED, LoggedEvent, Page, Position

_PAGES = msgspec.json.Decoder(Page)
_PAGES_PER_READ = 100


def pages(store: Store, uid: str, *, after: int, until: int) -> Iterator[Page]:
    """The pages that hold the events which took the log from the length `after` to `until`."""
    while after < until:
        count = min(_PAGES_PER_READ, until - after)
        entries = store.do(methodcaller("xrange", keys.of(uid).log, f"{after + 1}-0", "+", count))
        start, live = after, (unpack(fields.get(b"events", b"")) for _, fields in entries)
        for tier in (live, _sealed_pages(store, uid, after)):
            for page in (decode(data, _PAGES) for data in tier):
                if page.start.length > after:
                    break
                yield page
                if (after := page.end.length) >= until:
                    return
            if after > start:
                break
        else:
            raise damaged("has lost part of its log" if entries else "has lost the end of its log")


def _sealed_pages(store: Store, uid: str, after: int) -> Iterator[bytes]:
    """It reads nothing until its first page is asked for."""
    yield from Sealed(store, uid).log_pages(after=after)


def events(store: Store, uid: str, *, after: int, until: int) -> Iterator[tuple[int, LoggedEvent]]:
    """Each event, with the length to which it brought the log."""
    for page in pages(store, uid, after=after, until=until):
        for length, event in enumerate(page.events, page.start.length + 1):
            if after < length <= until:
                yield length, event


def require_whole(store: Store, uid: str, head: Position) -> None:
    """Check both ends of the log, since a reader that starts from a snapshot would miss damage there."""
    if head.length:
        sealed = Sealed(store, uid).segments  # A run goes on while the store of its segments is away.
        first = min(sealed[-1].length if sealed else 0, head.length - 1)
        next(pages(store, uid, after=first, until=first + 1))
        if next(pages(store, uid, after=head.length - 1, until=head.length)).end != head:
            raise damaged("has a log that is not the run's")


def length_after(store: Store, run: Header, *, ticks: int) -> int:
    """The log's length when that many of its ticks had ended. It reads about twenty pages of any log."""
    low, high = 0, run.length
    while ticks and low < high:
        middle = (low + high) // 2
        page = next(pages(store, run.uid, after=middle, until=middle + 1))
        for length, event in enumerate(page.events, page.start.length + 1):
            if event.kind == TICK_ENDED and event.tick == ticks - 1:
                return length
        low, high = (page.end.length, high) if page.events[-1].tick < ticks else (low, page.start.length)
    return low


def snapshot(store: Store, uid: str, *, until: int | None = None) -> bytes | None:
    """The latest one, or the latest that is not past the length `until`."""
    newest = "+" if until is None else f"{until}-0"
    entries = store.do(methodcaller("xrevrange", keys.of(uid).snapshot, newest, "-", 1))
    if entries:
        return unpack(entries[0][1].get(b"snapshot", b""))
    return Sealed(store, uid).snapshot(until=inf if until is None else until)
