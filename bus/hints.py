"""Hints that a queue has work. They can be lost, so a slow sweep backs them."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import msgspec

from bus import header, keys
from bus.queues import Consumer, Entry, Taken

_QUIET_S = 30
_FIELDS = msgspec.json.Decoder(list[str])


class Parcel(NamedTuple):
    """A hint that brings its entry, already taken on the worker's behalf."""

    uid: str
    queue: str
    taken: Taken


Hint = tuple[str, str] | Parcel


def listen(consumer: Consumer, role: str, notice: Callable[[Hint | None], None]) -> NoReturn:
    """Pass on each hint, and None whenever some may have been missed."""

    def subscribe(client: Any) -> NoReturn:
        with client.pubsub() as subscription:
            subscription.subscribe(keys.hints(consumer.pool, role), keys.parcels(consumer.name))
            connection = subscription.connection  # Read bare, since each hint is on a tick's critical path.
            while True:
                if not connection.can_read(_QUIET_S):  # A PING finds a connection that died without a word.
                    connection.send_command("PING", check_health=False)
                match connection.read_response():
                    case [b"message", _, data]:
                        notice(read(data))
                    case [b"subscribe", *_]:
                        notice(None)

    consumer.store.do(subscribe)


def read(data: bytes) -> Hint | None:
    """None for one that cannot be read, as a newer Hortus might send."""
    address, *contents = data.split(b"\n", 5)
    uid, _, queue = address.decode(errors="replace").partition(" ")
    if len(contents) < 5:
        return uid, queue
    entry_id, request, basis, fields, body = contents
    try:
        run = header.parse(_FIELDS.decode(fields))
    except (msgspec.MsgspecError, ValueError):
        return None
    return Parcel(uid, queue, Taken(run, False, [Entry(entry_id, 0, body, request, b"", b"", basis)]))
