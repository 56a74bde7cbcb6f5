"""The inspector's connection to the store, and what it caches about runs between requests."""

import threading
from functools import lru_cache

from msgspec.structs import replace

from bus.connection.location import Location
from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header
from bus.storage.specs import read_spec, read_spec_with_code
from contracts.errors import InvalidInput
from hortus.inspector.pictures import Readings
from hortus.inspector.timeline import Timeline
from hortus.inspector.world_thread import WorldThread
from hortus.runs import lookup
from hortus.runs.handle import Handle
from hortus.runs.server import Server
from workers.usercode.isolation import PinnedLoader

_PATIENCE_S = 3  # This is short, because a page reports that the server is down and then retries.


class RunCache:
    """A suggested command begins with `program`. It ends with `store_options`, in order to reach the same store."""

    def __init__(self, location: Location, *, program: str, store_options: str) -> None:
        self.program, self.store_options = program, store_options
        self.world_thread = WorldThread()
        self.last_readings: dict[str, Readings] = {}  # Those of episodes that have ended, by uid.
        self._location, self.load = location, PinnedLoader()
        self._server: Server | None = None
        self._opening = threading.Lock()
        self._timeline = lru_cache(maxsize=8)(self.new_timeline)
        self._max_ticks = lru_cache(maxsize=100_000)(self._read_max_ticks)
        self.server()  # Connect now, so that a wrong URL is reported at once.

    def server(self) -> Server | None:
        """Returns the server, or None until the first run exists. Inspecting must not create a store."""
        with self._opening:
            if self._server:
                try:
                    self._server.store.require_in_place()
                except InvalidInput:  # The user removed the data directory.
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

    def new_timeline(self, store: Store, uid: str, generation: int) -> Timeline:
        run = replace(headers.require(store, uid), generation=generation)
        return Timeline(store, uid, read_spec_with_code(store, run), self.load)

    def _read_max_ticks(self, store: Store, uid: str, generation: int) -> int | None:
        return read_spec(store, uid, generation).max_ticks
