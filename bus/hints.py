"""Hints that a queue has work. They can be lost, so a slow sweep backs them."""

from collections.abc import Callable
from typing import Any, NoReturn

from bus import keys
from bus.store import Store

Hint = tuple[str, str]


def listen(store: Store, pool: str, role: str, notice: Callable[[Hint | None], None]) -> NoReturn:
    """Pass on each hint as a uid and a queue, and None whenever some may have been missed."""

    def subscribe(client: Any) -> NoReturn:
        with client.pubsub() as subscription:
            subscription.subscribe(keys.hints(pool, role))
            while True:
                message = subscription.get_message(timeout=30)
                if message is None:
                    subscription.ping()  # Finds a connection that died without a word.
                elif message["type"] == "message":
                    uid, _, queue = message["data"].decode(errors="replace").partition(" ")
                    notice((uid, queue))
                elif message["type"] == "subscribe":
                    notice(None)

    store.do(subscribe)
