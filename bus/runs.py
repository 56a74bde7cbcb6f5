"""Creating, stopping and removing runs."""

from collections.abc import Container
from operator import methodcaller
from typing import Literal

from redis import ResponseError

from bus import keys
from bus.connection.store import Store
from bus.queue import pools
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.specs import packed_spec, write_bundles
from contracts import ids
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec


def create(store: Store, name: str, spec: StoredSpec, limits: Limits, *, parent: str = "") -> Header:
    """Store a run for a resume to start. It gets its name last, so nobody finds it half made."""
    uid = ids.new_uid()
    create_unnamed(store, uid, spec, limits, label=name, parent=parent)
    return give_name(store, uid, name)


def give_name(store: Store, uid: str, name: str) -> Header:
    store.do(lambda client: client.hsetnx(keys.NAMES, name, uid))
    if catalogue.find(store, name) != uid:
        store.do(lambda client: client.unlink(*keys.of(uid)))
        raise catalogue.name_in_use(name)
    return headers.require(store, uid)


def create_unnamed(
    store: Store, uid: str, spec: StoredSpec | None, limits: Limits, *, label: str, parent: str = ""
) -> None:
    """Does nothing if the uid exists. With no spec the run is only a log to commit to, which no pool serves."""
    fields = headers.first_fields(
        uid, label, limits, parent=parent, schema_version=spec.schema_version if spec else 1
    )
    if spec and spec.driver:
        (fields["driver"],) = spec.agents
    store.script("create", uid, packed_spec(spec), *headers.flatten(fields))
    if spec:
        write_bundles(store, uid, spec)


def create_temporary(store: Store, spec: StoredSpec, owner: str) -> Header:
    """A run with no name. It is listed under the member that owns it, so that it can be removed if that dies."""
    uid = ids.new_uid()
    store.do(lambda client: client.hset(keys.TEMPORARY_RUNS, uid, owner))
    create_unnamed(store, uid, spec, Limits(), label="temporary")
    return headers.require(store, uid)


def remove_temporary(store: Store, uid: str) -> None:
    stop(store, uid, "cancelled")
    remove(store, "", uid)
    store.do(lambda client: client.hdel(keys.TEMPORARY_RUNS, uid))


def remove_abandoned(store: Store, *, but: Container[str]) -> None:
    for uid, owner in store.do(lambda client: client.hgetall(keys.TEMPORARY_RUNS)).items():
        if owner.decode() not in but:
            remove_temporary(store, uid.decode())


def size(store: Store, uid: str) -> int | None:
    """The server's estimate of the run's memory, in bytes, if it will give one."""
    try:
        return sum(store.do(methodcaller("memory_usage", key, 20)) or 0 for key in keys.of(uid)[:8])
    except ResponseError:
        return None


def stop(store: Store, uid: str, status: Literal["paused", "cancelled"], reason: str = "") -> None:
    store.script("stop", uid, status, reason)


def remove(store: Store, name: str, uid: str) -> None:
    """The name goes last, so a removal that was cut short can be repeated."""
    if (found := headers.read(store, uid)) and found.pool:
        pools.remove_run(store, uid, found.pool)
    store.do(lambda client: client.unlink(*keys.of(uid)))
    if catalogue.find(store, name) == uid:
        store.do(lambda client: client.hdel(keys.NAMES, name))
