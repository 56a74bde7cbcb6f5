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
    return holds_of_each(store, [uid])[0]


def holds_of_each(store: Store, uids: Sequence[str]) -> list[list[Hold]]:
    found = store.each([("HGETALL", keys.of(uid).holds) for uid in uids])
    return [[decode(holds[hold_id], _HOLDS) for hold_id in sorted(holds)] for holds in found]


def find_holds(store: Store, uid: str, subjects: Sequence[str]) -> list[Hold | None]:
    found = store.do(lambda client: client.hmget(keys.of(uid).holds, subjects))
    return [decode(each, _HOLDS) if each else None for each in found]


def release_hold(store: Store, hold: Hold) -> None:
    store.do(lambda client: client.hdel(keys.of(ids.uid_of(hold.id)).holds, hold.subject))
