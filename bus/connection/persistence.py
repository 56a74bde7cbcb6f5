"""How safely the server keeps what it is given: its replicas, its settings and its file on disk."""

from typing import Any

import redis

from bus import keys
from bus.connection.store import Store

_REPLICATION_MS = 100


def wait_for_replicas(store: Store, uid: str) -> bool:
    """Wait until each connected replica has all that was written of the run. Returns False on a timeout."""
    key = keys.of(uid).strikes

    def wait(client: Any) -> bool:
        primary = client.get_redis_connection(client.get_node_from_key(key)) if store.is_cluster else client
        try:
            replicas = primary.info("replication")["connected_slaves"]
        except redis.exceptions.NoPermissionError:
            return True
        # WAIT covers only its own connection's writes, so one goes ahead of it.
        steps = (
            primary.pipeline(transaction=False).srem(key, "").sadd(key, "").wait(replicas, _REPLICATION_MS)
        )
        try:
            return not replicas or steps.execute()[-1] >= replicas
        except redis.exceptions.AskError:  # The slot has moved, which the next command will find out.
            return False

    return not store.may_have_replicas or store.do(wait)


def risks(store: Store) -> list[str]:
    """Warnings about the settings of a user's server that would break Hortus's promises."""
    try:
        config = store.do(lambda client: client.config_get("maxmemory*") | client.config_get("append*"))
    except redis.ResponseError:
        return ["This Redis hides its settings. Hortus needs appendonly yes and maxmemory-policy noeviction."]
    risks = []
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
