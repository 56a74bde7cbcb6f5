"""The connection. Every operation goes through `Store.do`, which waits out a server that is away.

So everything sent here must be safe to send twice: a reply can be lost after its command took effect.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, TypeVar

import redis

from bus import keys
from bus.connection.embedded import EmbeddedServer
from bus.connection.scripts import Argument, Invocation, run_script
from bus.connection.segment_files import Folder, SegmentFiles
from contracts.errors import DatabaseError, store_full

T = TypeVar("T")

SOCKET_TIMEOUT_S = 5
_AWAY = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.ClusterError,
    redis.exceptions.RedisClusterException,
    redis.exceptions.TryAgainError,
)
# A script whose first write takes no memory may go on writing.
_FORCE = 'redis.call("PERSIST", KEYS[1]); redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))'
_PASSING = ("BUSY ", "NOREPLICAS", "UNBLOCKED")
# An operation that has been failing for this long is given up after this many more tries on a server that is there.
_DOUBT_S, _LAST_TRIES = 10, 3


class Stuck(DatabaseError):
    """The server answers, and yet one operation fails every time. It may have taken effect all the same."""


class Store:
    """`outages` counts the times that the server was found away, so that callers know when to read afresh."""

    def __init__(
        self,
        client: Any,
        server: EmbeddedServer | None = None,
        sleep: Callable[[float], None] = time.sleep,
        *,
        may_have_replicas: bool = False,
    ) -> None:
        self.client = client
        self.server = server
        self.files: SegmentFiles | None = Folder(server.segments) if server else None  # See `files_of`.
        self.is_cluster = isinstance(client, redis.RedisCluster)
        self.may_have_replicas = may_have_replicas
        self.patience_s: float = 30
        self.outages = 0
        self._sleep = sleep

    def do(self, operation: Callable[[Any], T]) -> T:
        """Give the Redis client to `operation`, again and again until the server answers or it is `Stuck`."""
        away_since, pause_s = None, 0.02
        is_there, failures = False, 0
        while True:
            try:
                return operation(self.client)
            except _AWAY as error:
                self.outages += 1
                away_since = away_since or time.monotonic()
                loading = isinstance(error, redis.BusyLoadingError)
                is_cut_off = not loading and isinstance(error, redis.ConnectionError | redis.TimeoutError)
                failures += is_there and is_cut_off
                if failures == _LAST_TRIES:
                    raise _stuck(error) from None
                if not loading and time.monotonic() - away_since >= self.patience_s:
                    raise DatabaseError("store_away", f"The server does not answer: {error}") from None
            except redis.ResponseError as error:
                # MISCONF is a full disk. No write will pass, so a worker can only keep its work and wait.
                cannot_save = "MISCONF" in str(error)
                if isinstance(error, redis.OutOfMemoryError) or "OOM " in str(error):
                    raise store_full() from None
                if cannot_save and self.patience_s < inf:
                    raise store_full() from None
                if not cannot_save and not str(error).startswith(_PASSING):
                    raise
            self._sleep(pause_s)
            pause_s = min(2 * pause_s, 0.25)
            if self.server:
                self.server.ensure_running()
            if self.is_cluster:  # The client finds a new primary by itself only for plain commands.
                with suppress(*_AWAY):
                    self.client.nodes_manager.initialize()
            is_there = (
                away_since is not None and time.monotonic() - away_since >= _DOUBT_S and self._is_there()
            )

    def _is_there(self) -> bool:
        """It tries a write that changes nothing, since a server in a failover answers everything but writes."""
        with suppress(*_AWAY, redis.ResponseError):
            self.client.hdel(keys.NAMES, "")
            return not self.is_cluster or bool(self.client.ping(target_nodes=self.client.PRIMARIES))
        return False

    def each(self, commands: Sequence[Sequence[Argument]]) -> list[Any]:
        """The replies to many commands, with a round trip for each thousand."""

        def send(first: int, client: Any) -> Any:
            pipeline = client.pipeline(transaction=False)
            for command in commands[first : first + 1000]:
                pipeline.execute_command(*command)
            return pipeline.execute()

        return [reply for first in range(0, len(commands), 1000) for reply in self.do(partial(send, first))]

    def force(self, command: str, key: str, *arguments: Argument) -> None:
        """Make a small write even to a full server, because making room depends on it."""
        self.do(lambda client: client.eval(_FORCE, 1, key, command, *arguments))

    def script(self, name: str, uid: str | None, *arguments: Argument) -> Any:
        """Run `lua/NAME.lua` on the keys of the run `uid`, or with no run on the list of members."""
        return self.scripts(name, [(uid, arguments)])[0]

    def scripts(self, name: str, invocations: Sequence[Invocation]) -> list[Any]:
        return self.do(partial(run_script, name, invocations)) if invocations else []

    def keep_one_connection(self) -> None:
        """Spare each operation the pool's bookkeeping. Threads then take turns."""
        if not self.is_cluster:
            self.client = self.do(lambda client: client.client())

    def is_disk_full(self) -> bool:
        return self.server is not None and self.server.is_disk_full()

    def require_in_place(self) -> None:
        if self.server:
            self.server.require_in_place()

    def close(self) -> None:
        self.client.close()
        if self.server:
            self.server.leave()


def _stuck(error: Exception) -> Stuck:
    return Stuck(
        "operation_stuck",
        f"The server answers, but one operation fails each time that it is sent: {str(error).rstrip('.')}. "
        "It may be too large for the server, or for a proxy or a link on the way. Look at the server's log and "
        "its limits, or make the views, actions and events smaller. Then try again.",
    )
