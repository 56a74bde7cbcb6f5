from contextlib import ExitStack, closing

import pytest

from tests.fleet.nodes import CLUSTERED, Cluster, Node


@pytest.fixture
def start_node(heavy):
    with ExitStack() as nodes:
        yield lambda *settings, **options: nodes.enter_context(closing(Node(*settings, **options)))


@pytest.fixture
def cluster(project, start_node):
    """All the project's commands use it."""
    cluster = Cluster([start_node(CLUSTERED) for _ in range(6)])
    project.env["HORTUS_REDIS_URL"] = cluster.url
    return cluster
