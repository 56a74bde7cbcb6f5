import os

import pytest

from tests.support.policies import GatedPolicy
from tests.support.project import Project
from tests.support.servers import OwnRedis


@pytest.fixture(autouse=True, scope="session")
def no_hortus_variables():
    """No test may reach the data directory or the Redis of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HORTUS_DATA_DIR", "HORTUS_REDIS_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    if server := os.environ.get("HORTUS_SERVER"):  # The choice of a server to test with.
        project.env["HORTUS_SERVER"] = server
    yield project
    project.close()


@pytest.fixture
def own_redis():
    server = OwnRedis()
    yield server
    server.close()


@pytest.fixture
def policy(project):
    return GatedPolicy(project)
