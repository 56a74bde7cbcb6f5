"""A store that lives in this process, and needs no server."""

import fakeredis

from bus.connection.store import Store


def fake_store() -> Store:
    return Store(fakeredis.FakeRedis(server=fakeredis.FakeServer(), protocol=2))
