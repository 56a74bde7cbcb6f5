"""The lists of runs: by name, by age, and of those that still have something to seal. A name is a label for a uid."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from operator import methodcaller
from shlex import quote

from bus import keys
from bus.connection.store import Store
from contracts.errors import InvalidInput, alternatives

MAX_NAME_CHARS = 200
_PER_PAGE = 1000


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


def find(store: Store, name: str) -> str | None:
    uid: bytes | None = store.do(lambda client: client.hget(keys.NAMES, name.encode(errors="replace")))
    return uid.decode() if uid else None


def find_each(store: Store, wanted: Sequence[str]) -> dict[str, str]:
    """The uids of those that exist, by name."""
    uids = store.do(lambda client: client.hmget(keys.NAMES, wanted)) if wanted else ()
    return {name: uid.decode() for name, uid in zip(wanted, uids, strict=True) if uid}


def names(store: Store) -> dict[str, str]:
    """Each run's uid, by its name."""
    found = store.do(lambda client: client.hgetall(keys.NAMES))
    return {name.decode(): uid.decode() for name, uid in found.items()}


def add(store: Store, name: str, uid: str, created_at: float) -> None:
    """List a run that has just got its name. If this is cut short, `update` makes up for it."""
    note_unsealed(store, uid)
    store.force("ZADD", keys.BY_AGE, created_at, name)


def remove(store: Store, name: str, uid: str) -> None:
    store.each([("SREM", keys.UNSEALED, uid), ("ZREM", keys.BY_AGE, name)])
    store.do(lambda client: client.hdel(keys.NAMES, name))


def newest(store: Store, *, limit: int | None = None, match: str = "") -> dict[str, str]:
    """The uids of the newest runs whose names have `match`, by name and oldest first. It reads no run."""

    def newest_first() -> Iterator[str]:
        for first in count(0, _PER_PAGE):
            if not (page := store.do(methodcaller("zrevrange", keys.BY_AGE, first, first + _PER_PAGE - 1))):
                return
            yield from map(bytes.decode, page)

    update(store)
    return find_each(store, list(islice((name for name in newest_first() if match in name), limit))[::-1])


def update(store: Store) -> bool:
    """List the runs that only have a name, as those of release 0.1.0 do. Returns whether there were any."""
    named, listed = store.each([("HLEN", keys.NAMES), ("ZCARD", keys.BY_AGE)])
    if named == listed:
        return False
    known = set(map(bytes.decode, store.do(lambda client: client.zrange(keys.BY_AGE, 0, -1))))
    uids = names(store)  # It is read second, so a run that is being added is not taken for a removed one.
    new = [name for name in uids if name not in known]
    for some in (new[first : first + _PER_PAGE] for first in range(0, len(new), _PER_PAGE)):
        times = store.each([("HGET", keys.of(uids[name]).run, "created_at") for name in some])
        store.force("SADD", keys.UNSEALED, *(uids[name] for name in some))
        store.force(
            "ZADD", keys.BY_AGE, "NX", *chain.from_iterable(zip((at or 0 for at in times), some, strict=True))
        )
    store.each([("ZREM", keys.BY_AGE, name) for name in known - uids.keys()])
    return bool(new)


def unsealed(store: Store) -> list[str]:
    update(store)
    return sorted(map(bytes.decode, store.do(lambda client: client.smembers(keys.UNSEALED))))


def note_unsealed(store: Store, uid: str) -> None:
    store.force("SADD", keys.UNSEALED, uid)


def note_sealed(store: Store, uid: str) -> None:
    store.do(lambda client: client.srem(keys.UNSEALED, uid))


def no_such_run(name: str, known: Iterable[str]) -> InvalidInput:
    return InvalidInput("unknown_run", f"There is no run named {name}. {alternatives(name, known)}")
