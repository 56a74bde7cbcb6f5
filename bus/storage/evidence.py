"""Reading a run's evidence: the records of all its requests, in compressed pages with an index by key.

Each function looks in Redis first and in the segments second, so it also finds what is sealed in between.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import count
from operator import methodcaller
from typing import Any

from bus import keys
from bus.connection.store import Store
from bus.storage.compression import unpack
from bus.storage.sealed import Sealed
from contracts.encoding import decode
from contracts.errors import DatabaseError, damaged
from contracts.records import MESSAGES, Attempted, Queue, Record, attempt_key

NO_PAGE = b"0-1"


def find(store: Store, uid: str, record_keys: Iterable[str], *, or_sealed: bool = True) -> dict[str, Record]:
    """Those of the records that exist, by key."""
    if not (wanted := list(record_keys)):
        return {}
    looks = [("HMGET", keys.of(uid).records, *wanted), ("HGET", keys.of(uid).run, "sealed")]
    page_ids, latest_segment = store.each(looks)
    found = fetch(store, uid, {key: page for key, page in zip(wanted, page_ids, strict=True) if page})
    if or_sealed and latest_segment and (others := [key for key in wanted if key not in found]):
        found |= Sealed(store, uid).records(others)
    return found


def fetch(store: Store, uid: str, page_ids: Mapping[str, bytes]) -> dict[str, Record]:
    """Records by key, given the page that each is on."""
    wanted = defaultdict(set)
    for key, page_id in page_ids.items():
        wanted[page_id].add(key)
    found: dict[str, Record] = {}
    for page_id, record_keys in wanted.items():
        for _, fields in store.do(methodcaller("xrange", keys.of(uid).evidence, page_id, page_id)):
            found |= {record.key: record for record in _records(fields) if record.key in record_keys}
    if len(found) < len(page_ids):
        found |= Sealed(store, uid).records(page_ids.keys() - found.keys())
    if len(found) < len(page_ids):
        raise lost()
    return found


def attempts(store: Store, uid: str, queue: Queue, request_id: str) -> list[Attempted]:
    found: list[Attempted] = []
    for first in count(1, 16):
        wanted = [attempt_key(queue, number, request_id) for number in range(first, first + 16)]
        records = find(store, uid, wanted)
        found += [attempt for key in wanted if isinstance(attempt := records.get(key), Attempted)]
        if len(records) < len(wanted):
            break
    return found


def scan(store: Store, uid: str, *, until: bytes | None = None) -> Iterator[Record]:
    """Every record, in the order of their commits, up to the page `until`."""
    run_keys, after, segments_read, known = keys.of(uid), None, 0, None
    while True:
        start = b"(" + after if after else b"-"
        entries = store.do(methodcaller("xrange", run_keys.evidence, start, until or b"+", 100))
        if (latest := store.do(methodcaller("hget", run_keys.run, "sealed"))) != known:
            for segment in (sealed := Sealed(store, uid)).segments[segments_read:]:
                yield from sealed.scan(segment, after=after, until=until)
            segments_read, known = len(sealed.segments), latest
        elif entries:
            yield from (record for _, fields in entries for record in _records(fields))
            after = entries[-1][0]
        else:
            return


def latest_page(store: Store, uid: str) -> bytes:
    pages = store.do(lambda client: client.xrevrange(keys.of(uid).evidence, count=1))
    page_id: bytes = pages[0][0] if pages else b"0-0"
    return page_id


def basis_with(store: Store, uid: str, basis: bytes, record_keys: Sequence[str]) -> bytes:
    """The basis of a task that has also read these records. If one is gone by now, it is a page that never was."""
    page_ids = store.do(lambda client: client.hmget(keys.of(uid).records, record_keys))
    if not all(page_ids) or basis == NO_PAGE:
        return NO_PAGE
    return max([*page_ids, basis or b"0-0"], key=lambda page: tuple(map(int, page.split(b"-"))))


def wait(store: Store, uid: str, after: bytes, timeout_s: float) -> tuple[bytes, list[Record]]:
    """Wait for pages after `after`. Returns the id of the last one, and their records."""
    streams = store.do(
        lambda client: client.xread({keys.of(uid).evidence: after}, 100, int(1000 * timeout_s))
    )
    pages = streams[0][1] if streams else []
    return pages[-1][0] if pages else after, [record for _, fields in pages for record in _records(fields)]


def text_key(text: str) -> str:
    return f"text:{sha256(text.encode()).hexdigest()[:32]}"


def find_text(store: Store, uid: str, key: str) -> bytes | None:
    blob = store.do(lambda client: client.hget(keys.of(uid).records, key))
    return unpack(blob) if blob else Sealed(store, uid).text(key)


def text(store: Store, uid: str, key: str) -> str:
    if (found := find_text(store, uid, key)) is None:
        raise lost()
    return found.decode()


def texts(store: Store, uid: str) -> Iterator[tuple[str, bytes]]:
    """Each text once, with its key."""

    def of_both_tiers() -> Iterator[tuple[str, bytes]]:
        yield from live_texts(store, uid)
        yield from Sealed(store, uid).texts()

    seen = set[str]()
    for key, data in of_both_tiers():
        if key not in seen:
            seen.add(key)
            yield key, data


def live_texts(store: Store, uid: str) -> Iterator[tuple[str, bytes]]:
    cursor = None
    while cursor != 0:
        cursor, found = store.do(methodcaller("hscan", keys.of(uid).records, cursor or 0, "text:*", 2_000))
        yield from ((key.decode(), unpack(blob)) for key, blob in found.items())


def lost() -> DatabaseError:
    return damaged("has lost some of its evidence")


def _records(fields: Mapping[bytes, Any]) -> Iterator[Record]:
    for line in unpack(fields.get(b"records", b"")).splitlines():
        if isinstance(record := decode(line, MESSAGES), Record):
            yield record
