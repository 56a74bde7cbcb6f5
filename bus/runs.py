"""Creating, finding, stopping and removing runs. A name is only a label for a uid."""

import secrets
import time
from collections.abc import Container, Iterable, Sequence
from itertools import chain
from operator import methodcaller
from shlex import quote
from typing import Literal

import msgspec
from redis import ResponseError

from bus import header, keys
from bus.header import Header
from bus.packing import damaged, pack, unpack
from bus.store import Store
from contracts import ids
from contracts.encoding import SCHEMA_VERSION, decode, encode, require_known_version
from contracts.envelopes import Wake
from contracts.errors import InvalidInput, alternatives
from contracts.holds import Hold
from contracts.log import START
from contracts.pinned import PinnedSpec
from contracts.spec import Limits

MAX_NAME_CHARS = 200

_SPECS = msgspec.json.Decoder(PinnedSpec)
_HOLDS = msgspec.json.Decoder(Hold)


def require_valid_name(name: str) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS):
        raise InvalidInput(
            "invalid_name", f"{name!r:.80} cannot be a name. Use 1 to {MAX_NAME_CHARS} printable characters."
        )


def require_run_name(name: str) -> None:
    require_valid_name(name)
    if name.startswith("-"):
        raise InvalidInput(
            "invalid_name", f"A command would take {name} for an option. Begin it with no dash."
        )


def name_in_use(name: str) -> InvalidInput:
    return InvalidInput(
        "name_in_use",
        f"A run named {name} exists. Continue it with `hortus resume {quote(name)}`, "
        f"remove it with `hortus rm {quote(name)}`, or choose another name.",
    )


def create(store: Store, name: str, spec: PinnedSpec, limits: Limits) -> Header:
    """Store a run for `resume` to start. It gets its name last, so nobody finds it half made."""
    uid = ids.new_uid()
    create_unnamed(store, uid, spec, limits, label=name)
    return give_name(store, uid, name)


def give_name(store: Store, uid: str, name: str) -> Header:
    store.do(lambda client: client.hsetnx(keys.NAMES, name, uid))
    if find(store, name) != uid:
        store.do(lambda client: client.unlink(*keys.of(uid)))
        raise name_in_use(name)
    return require(store, uid)


def create_unnamed(store: Store, uid: str, spec: PinnedSpec | None, limits: Limits, *, label: str) -> bool:
    """With no spec it is only a log, which can be committed to and which no pool serves. False if it exists."""
    fields = {
        "schema_version": SCHEMA_VERSION,
        "uid": uid,
        "name": label,
        "status": "running",
        "epoch": "",
        "pool": "",
    }
    fields |= {"length": START.length, "digest": START.digest, "created_at": time.time()}
    if spec and spec.driver:
        (fields["driver"],) = spec.agents
    return bool(
        store.script(
            "create", uid, pack(encode(spec)), *_flat((fields | header.limit_fields(limits)).items())
        )
    )


def create_errand(store: Store, spec: PinnedSpec, owner: str) -> Header:
    """A run that no name leads to. It is listed under its owner, so that it is removed if that dies."""
    uid = ids.new_uid()
    store.do(lambda client: client.hset(keys.ERRANDS, uid, owner))
    create_unnamed(store, uid, spec, Limits(), label="errand")
    return require(store, uid)


def remove_errand(store: Store, uid: str) -> None:
    stop(store, uid, "cancelled")
    remove(store, "", uid)
    store.do(lambda client: client.hdel(keys.ERRANDS, uid))


def remove_errands(store: Store, *, but: Container[str]) -> None:
    for uid, owner in store.do(lambda client: client.hgetall(keys.ERRANDS)).items():
        if owner.decode() not in but:
            remove_errand(store, uid.decode())


def find(store: Store, name: str) -> str | None:
    uid: bytes | None = store.do(lambda client: client.hget(keys.NAMES, name.encode(errors="replace")))
    return uid.decode() if uid else None


def names(store: Store) -> dict[str, str]:
    """Each run's uid, by its name."""
    found = store.do(lambda client: client.hgetall(keys.NAMES))
    return {name.decode(): uid.decode() for name, uid in found.items()}


def no_such_run(name: str, known: Iterable[str]) -> InvalidInput:
    return InvalidInput("unknown_run", f"There is no run named {name}. {alternatives(name, known)}")


def read(store: Store, uid: str) -> Header | None:
    fields = store.do(lambda client: client.hgetall(keys.of(uid).run))
    return header.parse(map(bytes.decode, chain.from_iterable(fields.items())))


def require(store: Store, uid: str) -> Header:
    if found := read(store, uid):
        require_known_version(found.schema_version)
        return found
    if uid in names(store).values():
        raise damaged("has its name and nothing else")
    raise InvalidInput("unknown_run", "The run has been removed.")


def headless(name: str, uid: str) -> Header:
    """For a run whose header was deleted or evicted."""
    return header.unread(uid, name, "failed", str(damaged("has its name and nothing else")))


def read_spec(store: Store, uid: str, generation: int) -> PinnedSpec:
    blob = store.do(lambda client: client.hget(keys.of(uid).specs, generation))
    if blob is None:
        raise damaged("has lost its spec")
    return decode(unpack(blob), _SPECS)


def replace_spec(store: Store, run: Header, spec: PinnedSpec) -> None:
    """For a run that has ended, so that no worker has the old one."""
    store.do(lambda client: client.hset(keys.of(run.uid).specs, run.generation, pack(encode(spec))))


def size(store: Store, uid: str) -> int | None:
    """The server's estimate of the run's memory, in bytes, if it will give one."""
    try:
        return sum(store.do(methodcaller("memory_usage", key, 20)) or 0 for key in keys.of(uid)[:8])
    except ResponseError:
        return None


def holds(store: Store, uid: str) -> list[Hold]:
    found = store.do(lambda client: client.hgetall(keys.of(uid).holds))
    return [decode(found[hold_id], _HOLDS) for hold_id in sorted(found)]


def release_hold(store: Store, hold: Hold) -> None:
    store.do(lambda client: client.hdel(keys.of(ids.uid_of(hold.id)).holds, hold.subject))


def resume(
    store: Store,
    seen: Header,
    pool: str,
    *,
    live: Sequence[str] = (),
    released: Sequence[str] = (),
    epoch: str | None = None,
    spec: PinnedSpec | None = None,
    limits: Limits | None = None,
) -> bool:
    """Hand the run to `pool`, unless it has ended or another resume has come since `seen` was read."""
    fields = {"pool": pool} | (header.limit_fields(limits) if limits else {})
    enlist(
        store, seen.uid, pool
    )  # Before, in case this process dies; and after, in case a sweep came between.
    reply: bytes = store.script(
        "resume",
        seen.uid,
        seen.epoch,
        epoch or secrets.token_hex(4),
        encode(Wake()),
        pack(encode(spec)) if spec else "",
        encode(live),
        encode(released),
        *_flat(fields.items()),
    )
    enlist(store, seen.uid, pool)
    return reply == b"ok"


def stop(store: Store, uid: str, status: Literal["paused", "cancelled"], reason: str = "") -> None:
    store.script("stop", uid, status, reason)


def remove(store: Store, name: str, uid: str) -> None:
    """The name goes last, so a removal that was cut short can be repeated."""
    if (found := read(store, uid)) and found.pool:
        unlist(store, uid, found.pool)
    store.do(lambda client: client.unlink(*keys.of(uid)))
    if find(store, name) == uid:
        store.do(lambda client: client.hdel(keys.NAMES, name))


def enlist(store: Store, uid: str, pool: str) -> None:
    """Put the run among those that the pool's workers sweep."""
    store.do(lambda client: client.sadd(keys.pool_runs(pool), uid))


def enlisted(store: Store, pool: str) -> list[str]:
    return sorted(uid.decode() for uid in store.do(lambda client: client.smembers(keys.pool_runs(pool))))


def unlist(store: Store, uid: str, pool: str) -> None:
    store.do(lambda client: client.srem(keys.pool_runs(pool), uid))


def unlist_if_idle(store: Store, uid: str, pool: str) -> None:
    """Stop sweeping a run that needs nothing of the pool, unless that has just changed."""
    unlist(store, uid, pool)
    if needs(read(store, uid), pool):
        enlist(store, uid, pool)


def needs(run: Header | None, pool: str) -> bool:
    return run is not None and run.status == "running" and run.pool == pool and not run.is_asleep


def _flat(pairs: Iterable[tuple[str, object]]) -> Iterable[str]:
    return map(str, chain.from_iterable(pairs))
