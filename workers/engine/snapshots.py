"""Snapshots: a cache that lets a reader start near the end of a long log. Only the code that made one uses it."""

import msgspec

from contracts.encoding import encode
from contracts.stored_spec import StoredSpec
from workers.engine.projection import Projection, RuntimeState
from workers.engine.rules import Rules

_FORMAT = 2
_LEAST_EVENTS_APART = 2_000
_BYTES_PER_EVENT = 40


class _Snapshot(msgspec.Struct, array_like=True):
    format: int
    code_hash: str
    runtime: bytes
    state: bytes


def save(projection: Projection, code_hash: str) -> bytes:
    """Raises `Unsupported` if the state would not come back exactly."""
    state = projection.rules.states.dump(projection.state)
    return msgspec.msgpack.encode(_Snapshot(_FORMAT, code_hash, encode(projection.runtime), state))


def restore(data: bytes, uid: str, spec: StoredSpec, rules: Rules, code_hash: str) -> Projection | None:
    """None if other code made it, whose fold may differ."""
    try:
        snapshot = msgspec.msgpack.decode(data, type=_Snapshot)
        if (snapshot.format, snapshot.code_hash) != (_FORMAT, code_hash):
            return None
        saved = msgspec.json.decode(snapshot.runtime, type=RuntimeState), rules.states.load(snapshot.state)
    except Exception:  # A library may have changed since, and the log can always be folded instead.
        return None
    return Projection(uid, spec, rules, saved)


def events_until_next(size: int) -> int:
    """Larger snapshots are taken further apart, so their cost per event does not grow with the world."""
    return max(_LEAST_EVENTS_APART, size // _BYTES_PER_EVENT)
