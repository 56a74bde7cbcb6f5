"""Who is alive: the workers of each pool, and the commands that supervise them or drive a run."""

import os
import secrets
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from bus import keys
from bus.connection.store import Store
from bus.queue.consumer import LEASE_MS
from contracts.encoding import encode

SUPERVISOR, DRIVER = "supervisor", "driver"


class Member(msgspec.Struct, frozen=True):
    name: str
    role: str
    pool: str
    host: str
    pid: int
    pid_space: str

    @classmethod
    def this_process(cls, role: str, pool: str, name: str | None = None) -> "Member":
        return cls(name or new_name(role), role, pool, socket.gethostname(), os.getpid(), _pid_space())


def new_name(role: str) -> str:
    return f"{role}-{secrets.token_hex(4)}"


def beat(store: Store, member: Member) -> None:
    store.script("members", None, encode(member), LEASE_MS)


def leave(store: Store, member: Member) -> None:
    store.do(lambda client: client.zrem(keys.MEMBERS, encode(member)))


def alive(store: Store) -> list[Member]:
    """The members with a fresh heartbeat, except those on this machine whose process is known to be gone."""
    members = [msgspec.json.decode(member, type=Member) for member in store.script("members", None, "", 0)]
    return sorted((member for member in members if not _has_died(member)), key=lambda member: member.name)


def _has_died(member: Member) -> bool:
    if member.pid_space != _pid_space():
        return False
    try:
        os.kill(member.pid, 0)
        return Path(f"/proc/{member.pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except OSError as error:
        return isinstance(error, ProcessLookupError)


@cache
def _pid_space() -> str:
    """Equal for two processes only if a pid means the same to both, which containers can prevent."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()
