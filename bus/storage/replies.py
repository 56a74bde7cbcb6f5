"""The reply cache's index, which leads from a request to the first turn that has its reply on record.

It is only a cache, and no worker writes to it. A command that wants the cache first adds the runs that have grown.
So a store whose runs never use the cache spends no memory on it.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from operator import methodcaller

from bus import keys
from bus.connection.store import Store
from bus.storage import catalogue, evidence, headers
from bus.storage.headers import Header
from contracts import ids
from contracts.errors import DatabaseError
from contracts.holds import PASSABLE
from contracts.records import Attempted, Decided, Record, record_key

Reply = Attempted | Decided

UNREADABLE = ("store_damaged", "segment_damaged")
_PER_WRITE = 1000


def turn_with(store: Store, request: str) -> str | None:
    turn: bytes | None = store.do(methodcaller("hget", keys.REPLIES, request))
    return turn.decode() if turn else None


def of_turn(store: Store, turn: str) -> dict[str, Reply]:
    """The replies that one turn got, by their requests."""
    uid = ids.uid_of(turn)
    decided = evidence.find(store, uid, [record_key(Decided, turn)]).values()
    return dict(_replies([*evidence.attempts(store, uid, "model", turn), *decided]))


def unread(store: Store) -> list[Header]:
    """The runs of agents that have grown since they were added, oldest first."""
    read = store.do(methodcaller("hgetall", keys.REPLIES_READ))
    uids = catalogue.newest(store).values()
    # A run that had ended by then cannot have grown.
    found = headers.read_each(store, [uid for uid in uids if read.get(uid.encode()) != b"ended"])
    return [
        run
        for run in found
        if run and run.schema_version > 1 and not run.driver and read.get(run.uid.encode()) != _extent(run)
    ]


def add(store: Store, run: Header) -> None:
    """A run that cannot be read gives what it can, and is tried again the next time."""
    replies = _replies(evidence.scan(store, run.uid))
    try:
        while some := list(islice(replies, _PER_WRITE)):
            store.each([("HSETNX", keys.REPLIES, request, it.turn.request_id) for request, it in some])
    except DatabaseError as error:
        if error.code not in UNREADABLE:
            raise
    else:
        skip(store, run)


def skip(store: Store, run: Header) -> None:
    store.do(methodcaller("hset", keys.REPLIES_READ, run.uid, _extent(run)))


def forget(store: Store, uids: Container[str]) -> None:
    """Take out the runs that are being removed. Others may have the same replies, so all will be read again."""
    cursor = None
    while cursor != 0:
        cursor, found = store.do(methodcaller("hscan", keys.REPLIES, cursor or 0, None, _PER_WRITE))
        if gone := [request for request, turn in found.items() if ids.uid_of(turn.decode()) in uids]:
            store.do(methodcaller("unlink", keys.REPLIES_READ))
            store.do(methodcaller("hdel", keys.REPLIES, *gone))


def _extent(run: Header) -> bytes:
    return b"ended" if run.status == "finished" else b"%d" % run.commits


def _replies(records: Iterable[Record]) -> Iterator[tuple[str, Reply]]:
    """A refusal is no reply. A person may have mended its cause, and asking again is how to find out."""
    for record in records:
        if not isinstance(record, Reply) or record.outcome[1] in PASSABLE:
            continue
        if record.exchange and record.exchange.request:
            yield record.exchange.request, record
