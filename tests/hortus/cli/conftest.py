from contextlib import closing

import pytest

from bus.connection.location import Location
from tests.support.gardens import PLAY
from tests.support.project import Project


@pytest.fixture(scope="module")
def played(tmp_path_factory, heavy):
    """A project with the finished run `demo`, for tests that change nothing. Its agents bump into things."""
    with closing(Project(tmp_path_factory.mktemp("played"))) as project:
        project.run(PLAY, "run=demo", "policy_uri=random://", "env.max_ticks=20")
        with closing(Location(project.root / ".hortus").open()):  # Keeps the server up between tests.
            yield project
