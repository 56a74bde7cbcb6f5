"""Which runs each pool serves. A pool's workers sweep these runs, in case a notification was lost."""

from bus import keys
from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header


def add_run(store: Store, uid: str, pool: str) -> None:
    store.do(lambda client: client.sadd(keys.pool_runs(pool), uid))


def runs_of(store: Store, pool: str) -> list[str]:
    return sorted(uid.decode() for uid in store.do(lambda client: client.smembers(keys.pool_runs(pool))))


def remove_run(store: Store, uid: str, pool: str) -> None:
    store.do(lambda client: client.srem(keys.pool_runs(pool), uid))


def remove_run_if_idle(store: Store, uid: str, pool: str) -> None:
    """The header is read after the removal, so a resume at the same moment cannot be missed."""
    remove_run(store, uid, pool)
    if is_needed(headers.read(store, uid), pool):
        add_run(store, uid, pool)


def is_needed(run: Header | None, pool: str) -> bool:
    """Whether the run has work for this pool."""
    return run is not None and run.status == "running" and run.pool == pool and not run.is_asleep
