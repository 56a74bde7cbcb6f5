"""Notifications tell a worker that a queue has work. They can be lost, so workers also sweep their pool's runs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import msgspec

from bus import keys
from bus.connection.store import Stuck
from bus.queue.consumer import Consumer, Delivery, Entry
from bus.storage import headers

STEPS = "steps"  # In place of a queue, it says that a tool step has a result or a hold.

_QUIET_S = 30
_FIELDS = msgspec.json.Decoder(list[str])


class Notification(NamedTuple):
    """`delivery` is set if the entry came along, already taken for this worker."""

    uid: str
    queue: str
    delivery: Delivery | None = None


def listen(consumer: Consumer, role: str, notify: Callable[[Notification | None], None]) -> NoReturn:
    """Pass on each notification, and None whenever some may have been missed."""

    def subscribe(client: Any) -> NoReturn:
        with client.pubsub() as subscription:
            subscription.subscribe(keys.notifications(consumer.pool, role), keys.deliveries(consumer.name))
            connection = subscription.connection  # The bare connection is faster, and every tick waits on it.
            while True:
                if not connection.can_read(_QUIET_S):  # A PING finds a connection that died silently.
                    connection.send_command("PING", check_health=False)
                match connection.read_response():
                    case [b"message", _, data]:
                        notify(read(data))
                    case [b"subscribe", *_]:
                        notify(None)

    while True:
        with suppress(Stuck):  # A subscription never returns, so all the failures of its life add up.
            consumer.store.do(subscribe)


def read(data: bytes) -> Notification | None:
    """Returns None for one that cannot be read, such as a newer Hortus might send."""
    address, *contents = data.split(b"\n", 5)
    uid, _, queue = address.decode(errors="replace").partition(" ")
    if len(contents) < 5:
        return Notification(uid, queue)
    entry_id, request, basis, fields, body = contents
    try:
        run = headers.parse(_FIELDS.decode(fields))
    except (msgspec.MsgspecError, ValueError):
        return None
    entry = Entry(entry_id, 0, body, request, b"", b"", basis)
    return Notification(uid, queue, Delivery(run, False, [entry]))
