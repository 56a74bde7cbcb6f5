"""How safely the server keeps what it is given: its replicas and its settings."""

from math import inf
from typing import Any

import redis

from bus import keys
from bus.connection.store import Store

_REPLICATION_MS = 100


class ReplicaCheck:
    """Whether each connected replica has all that was written of a run before `passes` was first called.

    The goal stays where it is. A distant replica never has the latest write, but it does reach an earlier one.
    """

    def __init__(self, store: Store, uid: str) -> None:
        self._store, self._key = store, keys.of(uid).strikes
        self._goals: dict[str | None, int] = {}  # By replication id, since another primary counts afresh.

    def passes(self) -> bool:
        """It blocks for a moment at most."""
        return self._store.do(self._ask)

    def _ask(self, client: Any) -> bool:
        key = self._key
        if self._store.is_cluster:
            client = client.get_redis_connection(client.get_node_from_key(key))
        info = _replication(client) or {}
        replicas = info.get("connected_slaves", 0)
        goal = self._goals.setdefault(info.get("master_replid"), info.get("master_repl_offset", inf))
        if all(info.get(f"slave{number}", {}).get("offset", -1) >= goal for number in range(replicas)):
            return True
        # WAIT has the replicas report at once. It covers only its own connection's writes, so one goes ahead.
        steps = client.pipeline(transaction=False).srem(key, "").sadd(key, "").wait(replicas, _REPLICATION_MS)
        try:
            return bool(steps.execute()[-1] >= replicas)
        except redis.exceptions.AskError:  # The slot has moved, which the next command will find out.
            return False


def _replication(client: Any) -> dict[str, Any] | None:
    """None if the server has no INFO, or refuses it to this user."""
    try:
        return dict(client.info("replication"))
    except redis.ResponseError as error:
        if str(error).startswith("BUSY "):  # `Store.do` waits that out.
            raise
        return None


def risks(store: Store) -> list[str]:
    """Warnings about the settings of a user's server that would break Hortus's promises."""
    risks = []
    if store.do(_replication) is None:
        risks.append(
            "This Redis does not answer INFO, so Hortus cannot wait for its replicas, and a failover could "
            "repeat a `once` tool. Allow INFO if it has replicas."
        )
    try:
        config = store.do(lambda client: client.config_get("maxmemory*") | client.config_get("append*"))
    except redis.ResponseError:
        config = {}
        risks.append(
            "This Redis hides its settings. Hortus needs appendonly yes and maxmemory-policy noeviction."
        )
    if config.get("maxmemory-policy", "").startswith("allkeys"):
        risks.append(
            "This Redis evicts keys when it is full, which would destroy runs and their evidence. "
            "Set maxmemory-policy noeviction."
        )
    if config.get("appendonly") == "no":
        risks.append(
            "This Redis does not persist each write: if it restarts, runs lose all since its last save. "
            "Set appendonly yes and appendfsync always."
        )
    elif config.get("appendfsync", "always") != "always":
        risks.append(
            "This Redis can lose its latest writes in a power cut, and calls would then be paid for again. "
            "Set appendfsync always."
        )
    return risks
