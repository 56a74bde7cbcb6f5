"""The runs that an inspector shows, and what it keeps of them between requests."""

import threading
from functools import lru_cache

from bus.connection.location import Location
from bus.connection.store import Store
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts.errors import InvalidInput
from hortus.inspector.timeline import Timeline
from hortus.inspector.world_thread import WorldThread
from hortus.runs import lookup
from hortus.runs.handle import Handle
from hortus.runs.server import Server
from workers.usercode.isolation import PinnedLoader

_PATIENCE_S = 3  # A page says that the server is away, and asks again.


class RunCache:
    """`store_options` ends a command that is to reach the same store."""

    def __init__(self, location: Location, *, store_options: str) -> None:
        self.store_options = store_options
        self.world_thread = WorldThread()
        self._location, self._load = location, PinnedLoader()
        self._server: Server | None = None
        self._opening = threading.Lock()
        self._timeline = lru_cache(maxsize=8)(self._new_timeline)
        self._max_ticks = lru_cache(maxsize=100_000)(self._read_max_ticks)
        self.server()  # A wrong URL is told at once.

    def server(self) -> Server | None:
        """None until there is a first run, since looking must create nothing."""
        with self._opening:
            if self._server:
                try:
                    self._server.store.require_in_place()
                except InvalidInput:  # The user started afresh.
                    self._server.store.close()
                    self._server = None
            if self._server is None and not self._location.is_unused:
                self._server = Server(self._location)
                self._server.store.patience_s = _PATIENCE_S
            return self._server

    def named(self, name: str) -> Handle:
        return lookup.named(self.server(), name)

    def owning(self, any_id: str, missing: InvalidInput) -> Handle:
        return lookup.owning(self.server(), any_id, missing)

    def timeline(self, store: Store, run: Header) -> Timeline:
        return self._timeline(store, run.uid, run.generation)

    def max_ticks(self, store: Store, run: Header) -> int | None:
        return self._max_ticks(store, run.uid, run.generation)

    def _new_timeline(self, store: Store, uid: str, generation: int) -> Timeline:
        return Timeline(store, uid, read_spec(store, uid, generation), self._load)

    def _read_max_ticks(self, store: Store, uid: str, generation: int) -> int | None:
        return read_spec(store, uid, generation).max_ticks
