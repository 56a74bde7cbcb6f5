from contextlib import closing

import pytest

from tests.support.gardens import PLAY, Garden
from tests.support.policies import GatedPolicy
from tests.support.pools import Pool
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


@pytest.fixture
def server(project, own_redis):
    """A Redis of the user's own, which all the project's commands use."""
    project.env["HORTUS_REDIS_URL"] = own_redis.url
    return own_redis


@pytest.fixture
def pool(project):
    return Pool(project)


@pytest.fixture(scope="session")
def calm_digest(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("calm"))) as project:
        return project.json(PLAY)["digest"]


@pytest.fixture
def garden(project, policy, calm_digest):
    return Garden(project, policy, calm_digest)
