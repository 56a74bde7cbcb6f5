"""The two tiers of tests, and the fixtures that all suites share.

`pytest` runs the quick tier, `pytest --slow` the rest and `pytest --all` both. A test is slow if it uses the
fixture `heavy`, directly or through other fixtures, or if it has the marker `slow`. The marker `smoke` keeps
a test in the quick tier all the same. With neither option, a file or a test that is named on the command line
runs whatever its tier.
"""

from contextlib import closing

import pytest

from tests.support.gardens import PLAY, Garden
from tests.support.in_process import InProcessProject
from tests.support.policies import GatedPolicy
from tests.support.pools import Pool
from tests.support.project import Project
from tests.support.servers import OwnRedis

LEFT_OUT = pytest.StashKey[int]()


def pytest_addoption(parser):
    group = parser.getgroup("tiers", "tiers of tests")
    for tier, text in {
        "slow": "Run only the slow tests.",
        "all": "Run the quick and the slow tests.",
    }.items():
        group.addoption(f"--{tier}", action="store_const", const=tier, dest="tier", help=text)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: the test is left out of the quick tier.")
    config.addinivalue_line("markers", "smoke: the test is in the quick tier, whatever fixtures it uses.")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "heavy" in item.fixturenames and not item.get_closest_marker("smoke"):
            item.add_marker("slow")
    yield  # Here pytest applies -k and -m, which can now see the marker.

    tier = config.getoption("tier") or "quick"
    named = {(config.invocation_params.dir / word.partition("::")[0]).resolve() for word in config.args}
    kept, left_out = [], []
    for item in items:
        is_slow = item.get_closest_marker("slow") and not item.get_closest_marker("smoke")
        is_wanted = {"quick": not is_slow or item.path.resolve() in named, "slow": is_slow, "all": True}[tier]
        (kept if is_wanted else left_out).append(item)
    items[:] = kept
    config.hook.pytest_deselected(items=left_out)
    config.stash[LEFT_OUT] = len(left_out)
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = len(left_out)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """With `-n`, only the workers collect tests, so the count has to come from one of them."""
    if left_out := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[LEFT_OUT] = left_out


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("tier") and (left_out := config.stash.get(LEFT_OUT, 0)):
        terminalreporter.write_line(
            f"Slow tests left out: {left_out}. Add --slow to run only those, or --all to run both tiers."
        )


@pytest.fixture(scope="session")
def heavy():
    """Makes a test slow. Ask for it in each fixture that starts a process or imports a large library."""


@pytest.fixture(autouse=True, scope="session")
def no_hortus_variables():
    """No test may reach the data directory or the Redis of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HORTUS_DATA_DIR", "HORTUS_REDIS_URL", "HORTUS_STORE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path, heavy):
    project = Project(tmp_path)
    yield project
    project.close()


@pytest.fixture
def cli(tmp_path_factory):
    """Like `project`, but `hortus` runs in this process. It is for commands that start no workers."""
    return InProcessProject(tmp_path_factory.mktemp("cli"))


@pytest.fixture
def own_redis(heavy):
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
def calm_digest(tmp_path_factory, heavy):
    with closing(Project(tmp_path_factory.mktemp("calm"))) as project:
        return project.json(PLAY)["digest"]


@pytest.fixture
def garden(project, policy, calm_digest):
    return Garden(project, policy, calm_digest)
