"""Hortus, installed outside its checkout. The build uses the tools at hand, and so needs no network."""

import pytest

from tests.support.gardens import PLAY

PIP = ("-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


@pytest.fixture
def checkout(pytestconfig, heavy):
    for tool in ("pip", "hatchling"):
        pytest.importorskip(tool)
    return pytestconfig.rootpath


def assert_plays_from(source, project, calm_digest):
    site = project.root / "site"
    project.python(*PIP, "install", *OFFLINE, "--target", site, source)
    env = {"PYTHONPATH": str(site)}

    assert str(site) in project.python("-c", "import hortus; print(hortus.__file__)", env=env).stdout
    play = project.spawn(site / "bin/hortus", *PLAY.split(), "--json", env=env)
    assert play.wait(0).json["digest"] == calm_digest
    assert project.worker_pids() == []


def test_it_plays_from_a_wheel(project, checkout, calm_digest):
    project.python(*PIP, "wheel", *OFFLINE, checkout)
    (wheel,) = project.root.glob("*.whl")
    assert_plays_from(wheel, project, calm_digest)


def test_it_plays_from_a_git_url(project, checkout, calm_digest):
    if not (checkout / ".git").exists():
        pytest.skip("This copy is not a git checkout.")
    assert_plays_from(f"git+{checkout.as_uri()}", project, calm_digest)
