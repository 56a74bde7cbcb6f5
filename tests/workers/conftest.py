import pytest

from hortus.testing.site import fake_store
from tests.conformance.bench import Bench


@pytest.fixture
def start():
    """Starts a run of one agent and one tick, on fakeredis."""
    return lambda **options: Bench(fake_store(), **{"agents": ["ann"], "max_ticks": 1} | options)
