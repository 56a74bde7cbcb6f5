"""A store of segments that needs no disk, and can be away."""

from bus import sealing
from bus.storage import headers
from contracts.errors import DatabaseError


class FilesInMemory:
    def __init__(self):
        self.files, self.is_away = {}, False

    def place_of(self, name):
        return f"memory/{name}"

    def put(self, name, data):
        self._reach()[name] = data

    def get(self, name, offset, size):
        return self._reach().get(name, b"")[offset : offset + size]

    def delete(self, name):
        self._reach().pop(name, None)

    def delete_run(self, uid):
        self.files = {name: data for name, data in self._reach().items() if not name.startswith(f"{uid}/")}

    def _reach(self):
        if self.is_away:
            raise DatabaseError("segments_away", "The store is away.")
        return self.files


def seal_all(store, uid):
    while sealing.seal(store, store.files, headers.require(store, uid)):
        pass
