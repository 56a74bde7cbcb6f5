"""A run's holds. Only a commit adds one."""

from collections.abc import Sequence

import msgspec

from bus import keys
from bus.connection.store import Store
from contracts import ids
from contracts.encoding import decode
from contracts.holds import Hold

_HOLDS = msgspec.json.Decoder(Hold)


def read_holds(store: Store, uid: str) -> list[Hold]:
    found = store.do(lambda client: client.hgetall(keys.of(uid).holds))
    return [decode(found[hold_id], _HOLDS) for hold_id in sorted(found)]


def find_holds(store: Store, uid: str, subjects: Sequence[str]) -> list[Hold | None]:
    found = store.do(lambda client: client.hmget(keys.of(uid).holds, subjects))
    return [decode(each, _HOLDS) if each else None for each in found]


def release_hold(store: Store, hold: Hold) -> None:
    store.do(lambda client: client.hdel(keys.of(ids.uid_of(hold.id)).holds, hold.subject))
