from contextlib import closing

import pytest

from tests.support.proxies import Proxy


@pytest.fixture
def proxy(project, own_redis):
    """All the project's commands reach `own_redis` through it."""
    with closing(Proxy(own_redis)) as proxy:
        project.env["HORTUS_REDIS_URL"] = proxy.url
        yield proxy
