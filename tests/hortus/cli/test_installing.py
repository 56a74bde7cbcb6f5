"""Hortus, installed outside its checkout. The build uses the tools at hand, and so needs no network."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from tests.support.gardens import PLAY
from tests.support.project import HORTUS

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


@pytest.mark.parametrize(("python", "is_needed"), [("3.14", True), ("3.15", False)])
def test_the_tests_need_pettingzoo_only_where_it_installs(python, is_needed):
    environment = {"python_version": python, "extra": "test"}
    markers = [each.marker for each in map(Requirement, requires("hortus")) if each.name == "pettingzoo"]
    assert any(marker.evaluate(environment) for marker in markers) == is_needed


def test_an_error_that_suggests_a_command_says_how_to_start_hortus_if_it_is_not_on_the_path(project):
    suggests, bare = "replay", {"PATH": "/usr/bin:/bin"}
    remedy = f"In this shell, type {HORTUS} in place of `hortus`."
    assert project.run(suggests, env=bare, code=2).stderr.splitlines()[-1] == remedy
    assert "In this shell" not in project.run(suggests, code=2).stderr
    assert "In this shell" not in project.run("no-such-command", env=bare, code=2).stderr
