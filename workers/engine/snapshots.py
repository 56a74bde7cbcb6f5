"""Snapshots: a cache that lets a reader start near the end of a long log. Only the code that made one uses it."""

import msgspec
from msgspec.structs import replace

from contracts import ids
from contracts.encoding import encode
from contracts.log import LoggedEvent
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


class _Length(msgspec.Struct):
    length: int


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
        runtime = msgspec.json.decode(snapshot.runtime, type=RuntimeState)
        # An archive's built-in world is folded without consent, and anyone may have written its snapshots.
        state = rules.states.load(snapshot.state, only_data=spec.needs_consent)
    except Exception:  # A library may have changed since, and the log can always be folded instead.
        return None
    _rename(runtime, uid)
    return Projection(uid, spec, rules, (runtime, state))


def length_of(data: bytes) -> int:
    """The length of the log at which it was taken, or 0 if this release cannot read it."""
    try:
        snapshot = msgspec.msgpack.decode(data, type=_Snapshot)
        return msgspec.json.decode(snapshot.runtime, type=_Length).length if snapshot.format == _FORMAT else 0
    except (msgspec.DecodeError, RecursionError, ValueError):
        return 0


def relabelled(data: bytes, *, old_hash: str, new_hash: str) -> bytes | None:
    """For the same code under another hash, as after its files have moved. None if other code made it."""
    snapshot = msgspec.msgpack.decode(data, type=_Snapshot)
    if snapshot.code_hash != old_hash:
        return None
    return msgspec.msgpack.encode(replace(snapshot, code_hash=new_hash))


def events_until_next(size: int) -> int:
    """Larger snapshots are taken further apart, so their cost per event does not grow with the world."""
    return max(_LEAST_EVENTS_APART, size // _BYTES_PER_EVENT)


def _rename(runtime: RuntimeState, uid: str) -> None:
    """A fork or an import may have its snapshots from a run with another uid, whose ids are in them."""

    def own(event: LoggedEvent) -> LoggedEvent:
        return replace(event, request_id=uid + event.request_id.removeprefix(ids.uid_of(event.request_id)))

    for agent in runtime.minds.values():
        agent.last_turn = agent.last_turn and own(agent.last_turn)
        agent.recent = list(map(own, agent.recent))
