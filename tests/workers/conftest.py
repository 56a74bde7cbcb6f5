import pytest

from hortus.testing.backend import fake_store
from tests.bus.conformance.bench import Bench


@pytest.fixture
def start():
    """Starts a run of one agent and one tick, on fakeredis."""
    return lambda **options: Bench(fake_store(), **{"agents": ["ann"], "max_ticks": 1} | options)
