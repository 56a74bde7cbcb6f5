"""Creating, stopping and removing runs."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from redis import ResponseError

from bus import keys
from bus.connection.segment_files import unless_away
from bus.connection.store import Store
from bus.connection.store_url import files_of
from bus.queue import members, pools
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.specs import packed_spec, write_bundles
from contracts import ids
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec

_SIZED_KEYS = keys.RunKeys._fields.index("snapshot") + 1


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
    run = headers.require(store, uid)
    catalogue.add(store, name, uid, created_at=run.created_at, parent=run.parent)
    return run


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


def remove_abandoned(store: Store) -> None:
    """The runs are read first, since an owner joins before it makes one."""
    owners = store.do(lambda client: client.hgetall(keys.TEMPORARY_RUNS))
    alive = {member.name for member in members.alive(store)}
    for uid, owner in owners.items():
        if owner.decode() not in alive:
            remove_temporary(store, uid.decode())


def sizes(store: Store, runs: Sequence[Header]) -> list[int | None]:
    """The bytes of each run's segments, with the server's estimate of what it has still. None if it gives none."""
    live = [run.uid for run in runs if run.sealed_below <= run.length]
    commands = [("MEMORY USAGE", key, "SAMPLES", 20) for uid in live for key in keys.of(uid)[:_SIZED_KEYS]]
    try:
        replies = iter(store.each(commands))
    except ResponseError:
        return [None] * len(runs)
    in_memory = {uid: sum(filter(None, islice(replies, _SIZED_KEYS))) for uid in live}
    return [run.sealed_bytes + in_memory.get(run.uid, 0) for run in runs]


def stop(store: Store, uid: str, status: Literal["paused", "cancelled"], reason: str = "") -> None:
    store.script("stop", uid, status, reason)


def remove(store: Store, name: str, uid: str) -> None:
    """The name goes last, so a removal that was cut short can be repeated."""
    found, files = headers.read(store, uid), files_of(store)
    if found and found.sealed and files:  # If their store is away, this leaves the run whole.
        files.delete_run(uid)
    if found and found.pool:
        pools.remove_run(store, uid, found.pool)
    store.do(lambda client: client.unlink(*keys.of(uid)))
    if catalogue.find(store, name) == uid:
        with unless_away():  # A sealer may have left a file just now, or when it was killed.
            if files:
                files.delete_run(uid)
        catalogue.remove(store, name, uid)
