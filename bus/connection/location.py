"""Where a command's state lives, and connecting to it."""

import os
import re
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from bus.connection import store_url
from bus.connection.embedded import EmbeddedServer, data_dir_of
from bus.connection.store import SOCKET_TIMEOUT_S, Store
from contracts.errors import DatabaseError, InvalidInput

ACL_RULES = "~hortus:* &hortus:* +@all -@dangerous +info"

_NEEDS = f"Hortus needs Redis 7.0 or Valkey, and a user with the rules: {ACL_RULES}"
_MISREAD = re.compile(r"rediss?(\+cluster)?://.*[/?#\[\]].*@")
# A URL that other programs share may have these options. They would win over ours.
_SHAPES_REPLIES = re.compile(r"(?<=[?&])(protocol|decode_responses|legacy_responses|encoding)=[^&]*")
_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "retry": Retry(NoBackoff(), 0),  # `Store.do` retries, and needs to know that it did.
    "socket_timeout": SOCKET_TIMEOUT_S,
    "socket_connect_timeout": 3,
}


class Location:
    """Where runs are stored: as the arguments say, else as the environment says, else in `./.hortus`."""

    def __init__(self, data_dir: str | os.PathLike[str] | None = None, redis_url: str | None = None) -> None:
        self.data_dir = data_dir_of(data_dir)
        self.redis_url = redis_url or os.environ.get("HORTUS_REDIS_URL") or None
        self.store_url = os.environ.get("HORTUS_STORE_URL") or None

    @property
    def is_unused(self) -> bool:
        """Whether it is known to hold no runs, so that a command which only reads need create nothing."""
        return self.redis_url is None and not EmbeddedServer.exists(self.data_dir)

    def environment(self) -> dict[str, str]:
        """Variables for child processes. They are not arguments, because `ps` would show a URL's password."""
        return {"HORTUS_DATA_DIR": str(self.data_dir), "HORTUS_REDIS_URL": self.redis_url or ""}

    def open(self) -> Store:
        if self.redis_url:
            store = _open_url(self.redis_url)
            if self.store_url:
                store_url.note(store, self.store_url)
            return store
        if self.store_url:
            raise InvalidInput(
                "bad_store_url",
                "--store-url and HORTUS_STORE_URL are for a Redis of your own, so give --redis-url too. "
                "Hortus's own server seals its runs in the data directory.",
            )
        server = EmbeddedServer(self.data_dir)
        server.ensure_running()
        return Store(redis.Redis(unix_socket_path=str(server.socket), **_OPTIONS), server)


def _open_url(url: str) -> Store:
    if _MISREAD.match(url):  # Part of the password would be taken for the address, and shown as that.
        raise InvalidInput(
            "redis_unreachable",
            "The Redis URL is ambiguous. In a password or an option, write / ? # [ ] @ as %2F %3F %23 %5B %5D %40.",
        )
    try:
        store = Store(_client(url), may_have_replicas=True)
        patience_s, store.patience_s = store.patience_s, 0
        lack = store.script("probe", None)
        store.patience_s = patience_s
        if lack is None:
            return store
        cause, remedy = lack.decode(), _NEEDS
    except (ValueError, TypeError, OSError, redis.RedisError, RedisClusterException, DatabaseError) as error:
        cause, remedy = _explained(error)
    raise InvalidInput(
        "redis_unreachable", f"Cannot use the Redis at {without_secrets(url)}: {cause.rstrip('.')}. {remedy}"
    )


def _explained(error: BaseException) -> tuple[str, str]:
    """The cause and the remedy. redis-py wraps what went wrong, for a cluster more than once."""
    inner: BaseException | None = error
    while inner:
        match inner:
            case redis.AuthenticationError():
                return str(inner), "Check the user and the password, as in redis://USER:PASSWORD@HOST:PORT."
            case redis.exceptions.NoPermissionError():
                return str(inner), _NEEDS
            case redis.exceptions.ClusterCrossSlotError() | redis.exceptions.MovedError():
                return "it is a node of a cluster", "Begin the URL with redis+cluster://."
            case ssl.SSLCertVerificationError():
                return (
                    f"its certificate is not trusted: {inner.verify_message}",
                    "Use a host name that it bears, and name its authority with ?ssl_ca_certs=FILE.",
                )
            case ssl.SSLError():
                return str(
                    inner
                ), "If it wants a client's certificate, add ?ssl_certfile=FILE&ssl_keyfile=FILE."
        inner = inner.__cause__ or inner.__context__
    return str(error), (
        "Check the URL (rediss:// for TLS) and that the server is running, or leave out --redis-url and "
        "HORTUS_REDIS_URL to let Hortus start its own."
    )


def _client(url: str) -> Any:
    url = _SHAPES_REPLIES.sub("", url)
    scheme, separator, rest = url.partition("+cluster://")
    if separator:
        return _cluster_client(f"{scheme}://{rest}")
    client = redis.Redis.from_url(url, **_OPTIONS)
    with suppress(redis.BusyLoadingError):
        client.exists("hortus:{a}", "hortus:{b}")  # Any node of a cluster refuses keys of two slots.
    return client


def _cluster_client(url: str) -> Any:
    """The URL may list nodes, with commas between, so that a process can start while one of them is down."""
    parts = urlsplit(url)
    credentials, at, addresses = parts.netloc.rpartition("@")
    first, *others = addresses.split(",")
    nodes = [urlsplit(f"//{address}") for address in others]
    return redis.RedisCluster.from_url(
        parts._replace(netloc=credentials + at + first).geturl(),
        startup_nodes=[ClusterNode(node.hostname, node.port or 6379) for node in nodes],  # type: ignore[no-untyped-call]
        **_OPTIONS,
    )


def without_secrets(url: str) -> str:
    url = re.sub(r"(?<=://)([^:@/]*):.*@", r"\1:***@", url)
    return re.sub(r"(password=)[^&]*", r"\1***", url)
