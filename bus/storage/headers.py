"""A run's header: its status, and a summary of its log that every commit keeps true."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from bus import keys
from bus.connection.store import Store
from bus.storage import catalogue
from contracts.encoding import SCHEMA_VERSION, require_known_version
from contracts.errors import InvalidInput, damaged
from contracts.log import START, Position
from contracts.spec import Limits
from contracts.status import Status


class Header(msgspec.Struct, frozen=True, kw_only=True):
    """Times are in seconds since 1970.

    driver: the run's kind, if a driver chooses its steps. It is empty for a run of agents.
    parent: the uid of the run that this is an episode or a fork of, if that is known.
    epoch: a token that each resume replaces, so that of two resumes at once only one takes effect.
    generation: counts the times that changed code was accepted.
    asleep_at: how many inputs the log had when the run last fell asleep.
    judged_decisions, judged_passes: the counts when the share of passes was last looked at.
    state_length, state_fingerprint: what the executor's state was at that length, for readers to check theirs.
    warnings: what workers want the user to know. Each is a field of its own, from `warning_field`.
    snapshot_due: the length at which the executor takes the next snapshot.
    written, drained: the bytes that commits have stored, and that count when all that could be was last sealed.
    sealed, sealed_bytes: the name of its latest segment, and the size of them all.
    sealed_below: the watermark. Only a request whose position is below it can have sealed records.
    """

    schema_version: int
    uid: str
    name: str
    status: Status
    length: int
    digest: str
    limits_json: str
    created_at: float
    driver: str = ""
    parent: str = ""
    pool: str = ""
    epoch: str = ""
    generation: int = 0
    commits: int = 0
    pause_reason: str = ""
    failure: str = ""
    ticks: int = 0
    decisions: int = 0
    world_revision: int = 0
    inputs: int = 0
    asleep_at: int = -1
    snapshot_due: int = 0
    started_at: float = 0
    last_event_at: float = 0
    cost_usd: float = 0
    tokens: int = 0
    judged_decisions: int = 0
    judged_passes: int = 0
    state_length: int = 0
    state_fingerprint: str = ""
    warnings: tuple[str, ...] = ()
    written: int = 0
    drained: int = -1
    sealed: str = ""
    sealed_bytes: int = 0
    sealed_below: int = 0

    @property
    def kind(self) -> str:
        return self.driver or "play"

    @property
    def position(self) -> Position:
        return Position(self.length, self.digest)

    @property
    def limits(self) -> Limits:
        return _limits(self.limits_json)

    @property
    def is_asleep(self) -> bool:
        return self.status == "running" and self.asleep_at == self.inputs


def parse(words: Iterable[str]) -> Header | None:
    """Read a header from alternating fields and values. Returns None for a run that is gone."""
    pairs = iter(words)
    fields = dict(zip(pairs, pairs, strict=True))
    if "status" not in fields:
        return None
    if (version := int(fields.get("schema_version", 0))) > SCHEMA_VERSION:
        newer = _placeholder(fields["uid"], fields["name"], "paused")
        return replace(newer, schema_version=version, pause_reason="schema_too_new")
    run = msgspec.convert(fields, Header, strict=False)
    if "warned" in fields:
        return replace(
            run, warnings=tuple(fields[name] for name in sorted(fields) if name.startswith("warning:"))
        )
    return run


def _placeholder(uid: str, name: str, status: Status, failure: str = "") -> Header:
    return Header(
        schema_version=SCHEMA_VERSION,
        uid=uid,
        name=name,
        status=status,
        failure=failure,
        length=0,
        digest="",
        limits_json="{}",
        created_at=0,
    )


def first_fields(uid: str, name: str, limits: Limits, *, parent: str, schema_version: int) -> dict[str, Any]:
    """The header of a run that has no events yet."""
    fields = {"schema_version": schema_version, "uid": uid, "name": name, "parent": parent}
    fields |= {"status": "running", "epoch": "", "pool": "", "created_at": time.time()}
    return fields | {"length": START.length, "digest": START.digest} | limit_fields(limits)


def warning_fields(topic: str, text: str) -> dict[str, object]:
    """The fields that add a warning to a header. A later warning on the same topic replaces it."""
    return {f"warning:{topic}": text, "warned": 1}


def flatten(fields: Mapping[str, object]) -> list[str]:
    return [str(word) for pair in fields.items() for word in pair]


def limit_fields(limits: Limits) -> dict[str, str]:
    """Scripts read the limits that they enforce from fields of their own."""
    fields = msgspec.structs.asdict(limits)
    if limits.steps_per_turn == Limits().steps_per_turn:  # Workers of 0.1.0 do not know it.
        del fields["steps_per_turn"]
    return {"limits_json": msgspec.json.encode(fields).decode(), "concurrency": str(limits.concurrency or "")}


@lru_cache(maxsize=64)
def _limits(text: str) -> Limits:
    return msgspec.json.decode(text, type=Limits)


def read(store: Store, uid: str) -> Header | None:
    fields = store.do(lambda client: client.hgetall(keys.of(uid).run))
    return parse(map(bytes.decode, chain.from_iterable(fields.items())))


def require(store: Store, uid: str) -> Header:
    if found := read(store, uid):
        require_known_version(found.schema_version)
        return found
    if uid in catalogue.names(store).values():
        raise damaged("has its name and nothing else")
    raise InvalidInput("unknown_run", "The run has been removed.")


def read_each(store: Store, uids: Sequence[str]) -> list[Header | None]:
    found = store.each([("HGETALL", keys.of(uid).run) for uid in uids])
    return [parse(map(bytes.decode, chain.from_iterable(each.items()))) for each in found]


def require_each(store: Store, uids: Sequence[str]) -> list[Header]:
    return [run or require(store, uid) for uid, run in zip(uids, read_each(store, uids), strict=True)]


def read_or_placeholder(store: Store, name: str, uid: str) -> Header:
    """A run whose header was deleted or evicted must still be listed, and can still be removed."""
    return each_or_placeholder(store, {name: uid})[0]


def each_or_placeholder(store: Store, uids: Mapping[str, str]) -> list[Header]:
    """`uids` are by name."""
    found, failure = read_each(store, list(uids.values())), str(damaged("has its name and nothing else"))
    return [
        run or _placeholder(uid, name, "failed", failure)
        for (name, uid), run in zip(uids.items(), found, strict=True)
    ]
