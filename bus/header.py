"""A run's header: its status, and a summary of its log that every commit keeps true."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from contracts.encoding import SCHEMA_VERSION
from contracts.log import Position
from contracts.spec import Limits

Status = Literal["running", "paused", "finished", "failed", "cancelled"]
ENDED = ("finished", "failed", "cancelled")


class Header(msgspec.Struct, frozen=True, kw_only=True):
    """Times are in seconds since 1970.

    driver: for a run that a client drives, its kind.
    epoch: drawn anew by each resume, so that of two at once only one takes effect.
    generation: counts the times that changed code was accepted.
    asleep_at: how many inputs the log had when the run last fell asleep.
    judged_decisions, judged_passes: the counts when the share of passes was last looked at.
    snapshot_due: the length at which the executor takes the next snapshot.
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
    """From fields and values in turn. None for a run that is gone."""
    pairs = iter(words)
    fields = dict(zip(pairs, pairs, strict=True))
    if "status" not in fields:
        return None
    if (version := int(fields.get("schema_version", 0))) > SCHEMA_VERSION:
        newer = unread(fields["uid"], fields["name"], "paused")
        return replace(newer, schema_version=version, pause_reason="schema_too_new")
    return msgspec.convert(fields, Header, strict=False)


def unread(uid: str, name: str, status: Status, failure: str = "") -> Header:
    """Stands in for a header that is lost or too new, so that the run is still listed."""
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


def limit_fields(limits: Limits) -> dict[str, str]:
    """Scripts read the limits that they enforce from fields of their own."""
    return {"limits_json": msgspec.json.encode(limits).decode(), "concurrency": str(limits.concurrency or "")}


@lru_cache(maxsize=64)
def _limits(text: str) -> Limits:
    return msgspec.json.decode(text, type=Limits)
