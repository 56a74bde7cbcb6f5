"""The sealer: a thread that moves runs' older pages out of Redis. `python -m workers.sealer` does so once, for all.

A command with a pool of its own runs one, and so does each standing executor.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import methodcaller

from bus import keys, sealing
from bus.connection.compaction import compact
from bus.connection.location import Location
from bus.connection.segment_files import SegmentFiles
from bus.connection.store import Store
from bus.connection.store_url import files_of
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from bus.storage.holds import read_holds
from contracts.encoding import SCHEMA_VERSION
from contracts.errors import DatabaseError, HortusError
from contracts.status import ENDED

_SWEEP_S, _RETRY_S, _LEASE_S, _IDLE_S = 0.5, 5, 30, 60
_RUNS_PER_S = 1000  # So that many paused runs cost little.


class Sealer:
    """`warn` is told once of each trouble. Sealing then waits, and the runs go on."""

    def __init__(self, store: Store, warn: Callable[[str], object]) -> None:
        self._store, self._warn = store, warn
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_sweeping, name="hortus-sealer", daemon=True)
        self._troubles = set[str]()
        self._looked_at = 0

    def start(self) -> None:
        self._thread.start()

    @contextmanager
    def sealing(self, pool: str) -> Iterator[None]:
        """Seal in the background. Unless the block is interrupted, the pool's own runs are finished at its end."""
        self.start()
        try:
            yield
        finally:
            self._stopping.set()
        self._thread.join()
        self._stopping.clear()
        self.finish(pool)

    def finish(self, pool: str | None = None) -> None:
        """Seal what is due, and give back the disk that it took in the server's own file."""
        self.sweep(pool)
        with suppress(HortusError):
            if not self._store.is_disk_full():  # A rewrite needs room at first.
                compact(self._store)

    def sweep(self, pool: str | None = None) -> bool:
        """Seal what is due, of all runs or of one pool's. Returns False if something could not be."""
        is_done = True
        try:
            if files := files_of(self._store):
                sealing.remove_abandoned_copies(self._store, files)
                for run in self._due():
                    if not self._stopping.is_set() and pool in (None, run.pool):
                        is_done &= self._try(files, run, needs_lease=pool is None)
        except HortusError as error:
            self._note(error)
            return False
        return is_done

    def _keep_sweeping(self) -> None:
        pause_s = _SWEEP_S
        while not self._stopping.wait(pause_s):
            pause_s = _SWEEP_S + self._looked_at / _RUNS_PER_S if self.sweep() else _RETRY_S

    def _due(self) -> Iterator[Header]:
        uids = catalogue.unsealed(self._store)
        self._looked_at = len(uids)
        for uid, run in zip(uids, headers.read_each(self._store, uids), strict=True):
            if run is None:
                catalogue.note_sealed(self._store, uid)
            elif self._is_due(run):
                yield run

    def _is_due(self, run: Header) -> bool:
        if run.schema_version > SCHEMA_VERSION or self._store.is_disk_full():
            return False
        if run.status in ENDED:
            return True
        if not sealing.may_seal_live(self._store, run):
            return False
        is_idle = run.status != "running" or time.time() - max(run.created_at, run.last_event_at) > _IDLE_S
        return run.written - run.drained >= (1 if is_idle else sealing.DUE_BYTES)

    def _try(self, files: SegmentFiles, run: Header, *, needs_lease: bool) -> bool:
        """The lease only keeps sealers from doing the same work."""
        store, lease = self._store, keys.sealing(run.uid)
        with suppress(DatabaseError):  # A full server grants none, and needs sealing most.
            if needs_lease and not store.do(methodcaller("set", lease, 1, ex=_LEASE_S, nx=True)):
                return True
        try:
            self._seal(files, run)
        except sealing.Overtaken:
            return True  # The next sweep looks at it again.
        except HortusError as error:
            if error.code.endswith("_away"):  # It is the same for every run.
                raise
            self._note(error, f" of {run.name}")
            return False
        finally:
            store.do(methodcaller("delete", lease))
        return True

    def _seal(self, files: SegmentFiles, run: Header) -> None:
        store = self._store
        while sealing.seal(store, files, run):
            if self._stopping.is_set() or not (now := headers.read(store, run.uid)) or not self._is_due(now):
                return
            store.do(methodcaller("expire", keys.sealing(run.uid), _LEASE_S))
            run = now
        if run.status not in ENDED:
            store.script("drained", run.uid, run.written)
            return
        catalogue.note_sealed(store, run.uid)
        if not read_holds(store, run.uid):
            catalogue.note_closed(store, [run.uid])
        # It is read after that, so that a driven run which is reopened at the same moment is not missed.
        if run.driver and (now := headers.read(store, run.uid)) and now.epoch != run.epoch:
            catalogue.note_begun(store, run.uid)

    def _note(self, error: HortusError, of: str = "") -> None:
        if error.code != "store_away" and error.code + of not in self._troubles:
            self._troubles.add(error.code + of)
            self._warn(f"Sealing{of} waits, and the server keeps everything meanwhile. {error}")


def shrink_old_runs(location: Location, store: Store) -> None:
    """Have a data directory of release 0.1.0 sealed by a process of its own, so that no command waits for that."""
    if store.server and catalogue.update(store):
        subprocess.Popen(
            [sys.executable, "-P", "-m", "workers.sealer"],
            env=os.environ | location.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


if __name__ == "__main__" and not (here := Location()).is_unused:
    Sealer(here.open(), print).finish()
