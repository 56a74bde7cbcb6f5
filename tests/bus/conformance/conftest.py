"""One fixture for every server: each case here runs on fakeredis and on a real one."""

import pytest

from bus.connection.location import Location
from hortus.testing.backend import fake_store
from tests.bus.conformance.bench import Bench


@pytest.fixture(scope="session")
def real_store(tmp_path_factory):
    store = Location(tmp_path_factory.mktemp("conformance")).open()
    yield store
    store.close()


@pytest.fixture(params=["fakeredis", pytest.param("server", marks=pytest.mark.slow)])
def store(request):
    store = fake_store() if request.param == "fakeredis" else request.getfixturevalue("real_store")
    store.client.flushall()
    return store


@pytest.fixture
def run(store):
    """A lockstep run of three agents that has been started, and that no worker has touched."""
    return Bench(store)
