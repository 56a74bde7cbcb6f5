"""Having the embedded server rewrite its append-only file, which otherwise keeps all that was sealed or removed."""

import time
from contextlib import suppress
from typing import Any

import redis

from bus.connection.store import Store

_SLACK_BYTES = 2 << 20


def compact(store: Store) -> None:
    """It waits for the rewrite, since an idle embedded server exits and would abandon it."""
    if store.server and _is_wasteful(_once_calm(store)):
        with suppress(redis.ResponseError):  # A rewrite has just begun.
            store.do(lambda client: client.bgrewriteaof())
        _once_calm(store)


def _is_wasteful(info: dict[str, Any]) -> bool:
    enough = min(1.25 * info["aof_base_size"], 2 * info["used_memory"])
    return bool(info["aof_current_size"] > enough + _SLACK_BYTES)


def _once_calm(store: Store) -> dict[str, Any]:
    """Removed keys are freed in the background, and a rewrite that is under way still has them."""
    while True:
        info: dict[str, Any] = store.do(lambda client: client.info())
        if not any(info[name] for name in ("lazyfree_pending_objects", "aof_rewrite_in_progress")):
            return info
        time.sleep(0.01)
