"""The supervisor of a command's own pool. It starts the workers, replaces those that die, and stops them."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from bus.connection.embedded import unwritable
from bus.connection.location import Location
from bus.connection.store import Store
from bus.queue import members, pools
from bus.queue.consumer import Consumer
from bus.queue.members import SUPERVISOR, Member
from bus.storage.headers import Header
from contracts.errors import DatabaseError, InternalBug
from contracts.routes import WORLD_ROLES

CAPACITY = "HORTUS_WORKER_CONCURRENCY"

_BEAT_S = 1
_MOST_FAILED_STARTS = 5


def worker_command(role: str, pool: str) -> list[str]:
    # -P keeps the working directory, where a user may have a workers.py, off the path.
    return [sys.executable, "-P", "-u", "-m", "workers", role, pool]


def worker_environment(location: Location) -> dict[str, str]:
    return os.environ | location.environment() | {"PYTHONHASHSEED": "0"}


def is_served(run: Header, alive: Collection[Member]) -> bool:
    if run.driver:
        return any(member.name == run.epoch for member in alive)
    roles = {member.role for member in alive if member.pool == run.pool}
    return SUPERVISOR in roles or roles >= set(WORLD_ROLES)


class Supervisor:
    """`output` is the file for all that the workers print. It is removed at the end if that is nothing.

    imports: modules that the model workers will need, and can import while the other workers start.
    """

    def __init__(
        self, location: Location, store: Store, roles: Sequence[str], imports: Sequence[str] = ()
    ) -> None:
        self.pool = f"local-{secrets.token_hex(4)}"
        self.output = location.data_dir / "logs" / f"{self.pool}.out"
        self._location, self._store = location, store
        self._member = Member.this_process(SUPERVISOR, self.pool)
        self._roles, self._imports = roles, imports
        self._children: dict[str, tuple[str, subprocess.Popen[bytes]]] = {}
        self._next_beat = 0.0

    def start(self) -> None:
        """Returns once every worker is listening."""
        for role in self._roles:
            self._spawn(role)
        deaths = 0
        while self._children.keys() - {member.name for member in members.alive(self._store)}:
            deaths += self.tend()
            if deaths > _MOST_FAILED_STARTS * len(self._roles):
                ending = self.output.read_text(errors="replace")[-2000:]
                raise InternalBug("worker_failed", f"The workers do not start. {self.output} ends:\n{ending}")
            time.sleep(0.01)

    def tend(self) -> int:
        """Send the pool's heartbeat, and replace the workers that have died. Returns how many there were."""
        self._store.require_in_place()  # A new worker would make an empty one in its place.
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + _BEAT_S
            members.beat(self._store, self._member)
        dead = [name for name, (_, child) in self._children.items() if child.poll() is not None]
        for name in dead:
            role, child = self._children.pop(name)
            _reap(child)
            self._spawn(role)
            for uid in pools.runs_of(self._store, self.pool):  # Its lease need not run out: we saw it die.
                Consumer(self._store, name, self.pool).release(uid)
        return len(dead)

    def ask_to_stop(self) -> None:
        for _, child in self._children.values():
            child.terminate()

    def wait(self, timeout_s: float) -> bool:
        """Whether all the workers have stopped."""
        give_up_at = time.monotonic() + timeout_s
        while any(child.poll() is None for _, child in self._children.values()):
            if time.monotonic() > give_up_at:
                return False
            time.sleep(0.002)
        return True

    def close(self) -> None:
        for _, child in self._children.values():
            child.kill()
        for _, child in self._children.values():
            _reap(child)
        patience_s, self._store.patience_s = self._store.patience_s, 0
        with suppress(DatabaseError):
            members.leave(self._store, self._member)
            for uid in pools.runs_of(self._store, self.pool):
                pools.remove_run(self._store, uid, self.pool)
        self._store.patience_s = patience_s
        with suppress(OSError):
            if not self.output.stat().st_size:
                self.output.unlink()

    def _spawn(self, role: str) -> None:
        name = members.new_name(role)
        with _open_output(self.output) as output:
            child = subprocess.Popen(
                [*worker_command(role, self.pool), name, *(self._imports if role == "model" else ())],
                env=worker_environment(self._location),
                stdin=subprocess.PIPE,  # Its end tells the worker that this process has died.
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the command, which lets calls in flight finish.
            )
        self._children[name] = role, child


def _open_output(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab")
    except OSError as error:
        raise unwritable(path.parent.parent, error) from None


def _reap(child: subprocess.Popen[bytes]) -> None:
    child.wait()
    if child.stdin:
        child.stdin.close()
