"""The set-up script's choices, on a machine whose PATH holds only fakes that record their calls."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/setup-and-run"

# Stands in for the standard library's module, so that the new environment's Python is a fake too.
FAKE_VENV = """
import os, shutil, sys
shutil.rmtree(sys.argv[-1], ignore_errors=True)
shutil.copytree(os.environ["FAKES"] + "/venv", sys.argv[-1] + "/bin")
"""
FAKE_PYTHON = """
case "$2 $3" in
    "pip --version") exit 1 ;;
    "ensurepip ") [ ! -e "$FAKES/no-ensurepip" ] ;;
    "pip install") [ ! -e "$FAKES/no-network" ] ;;
esac && echo chatter
"""
FAKE_COMMAND = 'printf "%s\\n" "$PWD" "${PATH%%:*}" "$@"; exit "${EXIT_CODE:-0}"'
FAKE_APT = """
case "$*" in
    *-tools) cp "$FAKES/server" "$FAKES/path/redis-check-rdb" ;;
    *-venv) rm "$FAKES/no-ensurepip" ;;
esac
echo chatter
"""
FAKE_CONDA = """
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cp "$FAKES/server" "$2/bin/valkey-server" && echo chatter
"""


class Machine:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.fakes = home / "fakes"
        self.checkout = home / "my chéckout"
        (self.checkout / "scripts").mkdir(parents=True)
        shutil.copy(SCRIPT, self.checkout / "scripts")
        (self.checkout / "pyproject.toml").write_text("first")
        self.fake("venv/python", FAKE_PYTHON)
        self.fake("venv/hortus", FAKE_COMMAND)
        self.fake("venv/pytest", FAKE_COMMAND)
        self.fake("server", "echo Server v=8.0.1")
        self.fake("path/sudo", '"$@"')
        (self.fakes / "venv.py").write_text(FAKE_VENV)
        for tool in ("cp", "mkdir", "rm"):
            (self.fakes / "path" / tool).symlink_to(shutil.which(tool))

    def fake(self, name: str, body: str) -> None:
        program = self.fakes / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f'#!/bin/sh\necho "{program.name} $*" >> "$FAKES/calls"\n{body}\n')
        program.chmod(0o755)

    def add_apt(self, redis_version: str = "5:7.0.15-1") -> None:
        self.fake("path/apt-get", FAKE_APT)
        self.fake("path/apt-cache", f'[ "$2" = redis-tools ] && echo "  Candidate: {redis_version}"')

    def start(self, *command: str, **variables: str) -> subprocess.Popen[str]:
        fakes = str(self.fakes)
        return subprocess.Popen(
            [sys.executable, self.checkout / "scripts/setup-and-run", *command],
            env={"PATH": f"{fakes}/path", "PYTHONPATH": fakes, "FAKES": fakes, **variables},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *command: str, **variables: str) -> subprocess.CompletedProcess[str]:
        process = self.start(*command, **variables)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def calls(self, start: str) -> list[str]:
        return [call for call in (self.fakes / "calls").read_text().splitlines() if call.startswith(start)]

    def installs(self) -> list[str]:
        return [call.split()[-1] for call in self.calls("python -m pip install")]


@pytest.fixture
def machine(tmp_path, heavy):
    return Machine(tmp_path.resolve())


def test_the_command_keeps_its_directory_arguments_output_and_exit_code(machine):
    machine.add_apt()
    done = machine.run("hortus", "play", "two words", EXIT_CODE="3")
    first_on_path = str(machine.checkout / ".venv/bin")
    assert done.stdout.splitlines() == [str(machine.home), first_on_path, "play", "two words"]
    assert done.returncode == 3


def test_hortus_is_told_its_path_since_the_users_shell_cannot_find_it(machine):
    machine.add_apt()
    machine.fake("venv/hortus", 'echo "$HORTUS_PROGRAM"')
    assert machine.run("hortus").stdout.strip() == str(machine.checkout / ".venv/bin/hortus")


def test_it_installs_again_only_for_a_new_extra_or_a_changed_pyproject(machine):
    for command in ("hortus", "hortus", "pytest", "pytest", "hortus"):
        machine.run(command)
    assert machine.installs() == [".", ".[test]"]
    (machine.checkout / "pyproject.toml").write_text("second")
    machine.run("hortus")
    assert machine.installs() == [".", ".[test]", ".[test]"]


def test_an_unfinished_install_is_done_again(machine):
    machine.run("hortus")
    (machine.fakes / "no-network").touch()
    failed = machine.run("pytest")
    assert (failed.returncode, failed.stdout) == (2, "")
    (machine.fakes / "no-network").unlink()
    assert machine.run("hortus").returncode == 0
    assert len(machine.installs()) == 3


def test_a_moved_checkout_gets_a_new_environment(machine):
    machine.run("hortus")
    (machine.checkout / ".venv/stale").touch()
    machine.checkout = machine.checkout.rename(machine.home / "elsewhere")
    assert machine.run("hortus").returncode == 0
    assert not (machine.checkout / ".venv/stale").exists()


def test_commands_that_start_together_install_once(machine):
    for process in [machine.start("hortus") for _ in range(4)]:
        process.communicate()
        assert process.returncode == 0
    assert machine.installs() == ["."]


def test_a_missing_ensurepip_is_named_or_comes_from_apt(machine):
    package = f"python3.{sys.version_info.minor}-venv"
    (machine.fakes / "no-ensurepip").touch()
    refused = machine.run("hortus")
    assert refused.returncode == 2
    assert f"apt-get install {package}" in refused.stderr
    machine.add_apt()
    assert machine.run("hortus").returncode == 0


@pytest.mark.parametrize("variable", ["HORTUS_SERVER", "HORTUS_REDIS_URL"])
def test_a_configured_server_is_enough(machine, variable):
    machine.add_apt()
    machine.run("hortus", **{variable: "mine"})
    assert not machine.calls("apt-get")


@pytest.mark.parametrize(("version", "installs"), [("6.2.14", True), ("7.0.0", False), ("10.1.0", False)])
def test_a_server_on_path_is_enough_unless_it_is_too_old(machine, version, installs):
    machine.add_apt()
    machine.fake("path/redis-server", f"echo Redis server v={version} sha=00000000:0")
    machine.run("hortus")
    assert bool(machine.calls("apt-get")) == installs


def test_apt_installs_no_service_and_says_so_first(machine):
    machine.add_apt()
    machine.run("hortus", HORTUS_SERVER="mine")  # Gets pip's chatter out of the way.
    said = machine.run("hortus").stderr
    assert said.index("with apt") < said.index("chatter")
    assert machine.calls("apt-get")[-1].endswith("install redis-tools")
    assert bool(machine.calls("sudo")) == (os.geteuid() != 0)
    assert machine.run("hortus").stderr == ""


@pytest.mark.parametrize("conda", ["micromamba", "mamba", "conda"])
def test_conda_forge_comes_before_apt_as_it_needs_no_root(machine, conda):
    machine.add_apt()
    machine.fake(f"path/{conda}", FAKE_CONDA)
    machine.run("hortus")
    [call] = machine.calls(conda)
    assert "--override-channels --channel conda-forge" in call
    assert (machine.checkout / ".venv/bin/valkey-server").resolve().is_relative_to(machine.checkout)
    assert not machine.calls("apt-get")


def test_an_installer_that_fails_gives_way_to_the_next(machine):
    machine.fake("path/micromamba", "exit 1")
    machine.fake("path/brew", 'cp "$FAKES/server" "$FAKES/path/valkey-server"')
    machine.run("hortus")
    assert machine.calls("brew") == ["brew install valkey"]
    assert machine.run("hortus").stderr == ""


def test_with_no_server_to_be_had_it_prints_the_remedy_and_goes_on(machine):
    machine.add_apt(redis_version="5:6.0.16-1ubuntu1")
    done = machine.run("hortus", "--help")
    assert "install" in shlex.split(done.stderr.partition("Install it with:")[2])
    assert not any("install" in call for call in machine.calls("apt-get"))
    assert done.returncode == 0


@pytest.mark.parametrize(("command", "message"), [([], "Usage:"), (["hortos"], "There is no hortos")])
def test_a_missing_command_is_explained(machine, command, message):
    done = machine.run(*command)
    assert done.returncode == 2
    assert message in done.stderr


def test_an_old_python_is_refused(machine):
    (machine.fakes / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 0)")
    done = machine.run("hortus")
    assert done.returncode == 2
    assert "Python 3.11 or later" in done.stderr
    assert not (machine.checkout / ".venv").exists()
