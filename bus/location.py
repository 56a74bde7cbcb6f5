"""Where a command's state lives, and connecting to it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from bus.embedded import EmbeddedServer
from bus.store import SOCKET_TIMEOUT_S, Store
from bus.urls import without_secrets
from contracts.errors import DatabaseError, InvalidInput

ACL_RULES = "~hortus:* &hortus:* +@all -@dangerous +info"

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "retry": Retry(NoBackoff(), 0),  # `Store.do` retries, and needs to know that it did.
    "socket_timeout": SOCKET_TIMEOUT_S,
    "socket_connect_timeout": 3,
}


class Location:
    """What the command was told, else the environment, else `.hortus` here."""

    def __init__(self, data_dir: str | os.PathLike[str] | None = None, redis_url: str | None = None) -> None:
        self.data_dir = (
            Path(data_dir or os.environ.get("HORTUS_DATA_DIR") or ".hortus").expanduser().resolve()
        )
        self.redis_url = redis_url or os.environ.get("HORTUS_REDIS_URL") or None

    @property
    def is_unused(self) -> bool:
        """Whether it is known to hold no runs, so that a command which only reads need create nothing."""
        return self.redis_url is None and not EmbeddedServer.exists(self.data_dir)

    def environment(self) -> dict[str, str]:
        """For child processes. A URL may hold a password, which `ps` would show in a command line."""
        return {"HORTUS_DATA_DIR": str(self.data_dir), "HORTUS_REDIS_URL": self.redis_url or ""}

    def open(self) -> Store:
        if self.redis_url:
            return _open_url(self.redis_url)
        server = EmbeddedServer(self.data_dir)
        server.ensure_running()
        return Store(redis.Redis(unix_socket_path=str(server.socket), **_OPTIONS), server)


def _open_url(url: str) -> Store:
    remedy = (
        "Check the URL and that the server is running, or leave out --redis-url and HORTUS_REDIS_URL to let "
        "Hortus start its own."
    )
    try:
        store = Store(_client(url), may_have_replicas=True)
        patience_s, store.patience_s = store.patience_s, 0
        lack = store.script("probe", None)
        store.patience_s = patience_s
        if lack is None:
            return store
        cause, remedy = (
            lack.decode(),
            f"Hortus needs Redis 7.0 or Valkey, and a user with the rules: {ACL_RULES}",
        )
    except redis.exceptions.NoPermissionError as error:
        cause, remedy = str(error), f"Hortus needs a user with the rules: {ACL_RULES}"
    except (redis.exceptions.ClusterCrossSlotError, redis.exceptions.MovedError):
        cause, remedy = "it is a node of a cluster", "Begin the URL with redis+cluster://."
    except (ValueError, TypeError, OSError, redis.RedisError, RedisClusterException, DatabaseError) as error:
        cause = str(error)
    raise InvalidInput(
        "redis_unreachable", f"Cannot use the Redis at {without_secrets(url)}: {cause.rstrip('.')}. {remedy}"
    )


def _client(url: str) -> Any:
    scheme, separator, rest = url.partition("+cluster://")
    if separator:
        return redis.RedisCluster.from_url(f"{scheme}://{rest}", **_OPTIONS)
    client = redis.Redis.from_url(url, **_OPTIONS)
    with suppress(redis.BusyLoadingError):
        client.exists("hortus:{a}", "hortus:{b}")  # Any node of a cluster refuses keys of two slots.
    return client
