"""The lists of runs: by name, by age, and of those that are open or unsealed. A name is a label for a uid.

Episodes have a list by age of their own, since one study can have thousands, and a page of the other runs must
not have to read past them.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from operator import methodcaller
from shlex import quote

from bus import keys
from bus.connection.store import Store
from contracts.errors import InvalidInput, alternatives

MAX_NAME_CHARS = 200
_PER_PAGE = 1000
_AGE_LISTS = (keys.BY_AGE, keys.EPISODES_BY_AGE)
_EPISODE_NAME = re.compile(r"(?P<owner>.+)-(?P<uid>[0-9a-f]{6})-(t\d+\.)?e\d+")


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


def owner_of(name: str, parent: str, uid_of: Callable[[str], str | None]) -> str | None:
    """The uid of the run that this one is an episode of. An episode's name has the start of that uid."""
    if parent:
        return parent if f"-{parent[:6]}-" in name else None
    # Release 0.1.0 stored no parent, and an import keeps none. Then only the name can tell.
    parts = _EPISODE_NAME.fullmatch(name)
    uid = uid_of(parts["owner"]) if parts else None
    return uid if parts and uid and uid.startswith(parts["uid"]) else None


def add(store: Store, name: str, uid: str, *, created_at: float, parent: str) -> None:
    """List a run that has just got its name. If this is cut short, `update` makes up for it."""
    note_begun(store, uid)
    store.force("ZADD", _age_list(name, parent, partial(find, store)), created_at, name)


def _age_list(name: str, parent: str, uid_of: Callable[[str], str | None]) -> str:
    return keys.EPISODES_BY_AGE if owner_of(name, parent, uid_of) else keys.BY_AGE


def remove(store: Store, name: str, uid: str) -> None:
    sets = [("SREM", key, uid) for key in (keys.UNSEALED, keys.OPEN)]
    store.each([*sets, *(("ZREM", key, name) for key in _AGE_LISTS)])
    store.do(lambda client: client.hdel(keys.NAMES, name))


def newest(store: Store, *, limit: int | None = None, match: str = "") -> dict[str, str]:
    """The uids of the newest runs whose names have `match`, by name and oldest first. It reads no run."""
    update(store)
    chosen = islice(_matching(store, match), limit)
    return find_each(store, list(chosen)[::-1])


def page(store: Store, *, first: int, size: int, text: str = "") -> dict[str, str]:
    """The uids of some runs by name, newest first. Episodes are left out, unless there is a `text` to look for."""
    update(store)
    if text:
        return find_each(store, list(islice(_matching(store, text), first, first + size)))
    listed = store.do(lambda client: client.zrevrange(keys.BY_AGE, first, first + size - 1))
    return find_each(store, list(map(bytes.decode, listed)))


def episode_count(store: Store) -> int:
    return int(store.do(lambda client: client.zcard(keys.EPISODES_BY_AGE)))


def _matching(store: Store, text: str) -> Iterator[str]:
    return (name for name in _newest_first(store) if text.casefold() in name.casefold())


def _newest_first(store: Store) -> Iterator[str]:
    def listed_in(key: str) -> Iterator[tuple[float, bytes]]:
        for first in count(0, _PER_PAGE):
            some = store.do(methodcaller("zrevrange", key, first, first + _PER_PAGE - 1, withscores=True))
            yield from ((created_at, name) for name, created_at in some)
            if len(some) < _PER_PAGE:
                return

    return (name.decode() for _, name in heapq.merge(*map(listed_in, _AGE_LISTS), reverse=True))


def update(store: Store) -> bool:
    """List the runs that only have a name, as those of release 0.1.0 do. Returns whether there were any."""
    named, *listed = store.each([("HLEN", keys.NAMES), *(("ZCARD", key) for key in _AGE_LISTS)])
    if named == sum(listed):
        return False
    others, episodes = (
        set(map(bytes.decode, store.do(methodcaller("zrange", key, 0, -1)))) for key in _AGE_LISTS
    )
    known = others | episodes
    uids = names(store)  # It is read second, so a run that is being added is not taken for a removed one.
    new = [name for name in uids if name not in known]
    for first in range(0, len(new), _PER_PAGE):
        _add_each(store, new[first : first + _PER_PAGE], uids)
    removals = [("ZREM", key, name) for name in known - uids.keys() for key in _AGE_LISTS]
    store.each([*removals, *(("ZREM", keys.BY_AGE, name) for name in others & episodes)])
    return bool(new)


def _add_each(store: Store, new: list[str], uids: dict[str, str]) -> None:
    fields = store.each([("HMGET", keys.of(uids[name]).run, "created_at", "parent") for name in new])
    note_begun(store, *(uids[name] for name in new))
    entries = defaultdict[str, list[str | bytes]](list)
    for name, (created_at, parent) in zip(new, fields, strict=True):
        entries[_age_list(name, (parent or b"").decode(), uids.get)] += created_at or "0", name
    for key, words in entries.items():
        store.force("ZADD", key, "NX", *words)


def note_begun(store: Store, *uids: str) -> None:
    """These runs are new, or have been reopened."""
    for key in (keys.UNSEALED, keys.OPEN):
        store.force("SADD", key, *uids)


def open_uids(store: Store) -> list[str]:
    """The runs that have not ended or that have holds, and any that nobody has yet noted as closed."""
    update(store)
    return list(map(bytes.decode, store.do(lambda client: client.smembers(keys.OPEN))))


def note_closed(store: Store, uids: Sequence[str]) -> None:
    store.do(lambda client: client.srem(keys.OPEN, *uids))


def unsealed(store: Store) -> list[str]:
    update(store)
    return sorted(map(bytes.decode, store.do(lambda client: client.smembers(keys.UNSEALED))))


def note_sealed(store: Store, uid: str) -> None:
    store.do(lambda client: client.srem(keys.UNSEALED, uid))


def no_such_run(name: str, known: Iterable[str]) -> InvalidInput:
    return InvalidInput("unknown_run", f"There is no run named {name}. {alternatives(name, known)}")
