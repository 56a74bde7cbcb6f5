"""A user's working directory, and the commands as the user types them there."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.commands import Command
from tests.support.processes import PROC, kill, processes_in
from tests.support.waiting import wait_until

HORTUS = str(Path(sysconfig.get_path("scripts")) / "hortus")


class Project:
    """A `line` is what follows `hortus`, split as a shell would; further `words` are passed as they are.

    root: the working directory. env: the environment of all that it starts.
    Each method that starts something also takes `cwd`, `env` (additions) and Popen's streams.
    """

    def __init__(self, folder):
        self.root = folder / "project"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("HORTUS_")}
        if server := os.environ.get("HORTUS_SERVER"):  # Which server to test with is the tester's choice.
            self.env["HORTUS_SERVER"] = server
        # As in an activated environment, so that suggested commands begin with a bare `hortus`.
        self.env["PATH"] = os.pathsep.join([str(Path(HORTUS).parent), *os.get_exec_path()])
        self.commands = []
        self._output = folder / "output"
        self.root.mkdir()
        self._output.mkdir()

    def write(self, path, source):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(source).lstrip())
        return file

    def spawn(self, *words, cwd=None, env=None, **streams):
        """Start any program in the background."""
        stem = self._output / str(len(self.commands))
        command = Command(words, cwd=cwd or self.root, env=self.env | (env or {}), stem=stem, **streams)
        self.commands.append(command)
        return command

    def start(self, line, *words, **options):
        return self.spawn(HORTUS, *shlex.split(line), *words, **options)

    def run(self, line, *words, code=0, **options):
        """Run `hortus` to its end, which must come with `code` unless that is None."""
        return self.start(line, *words, **options).wait(code)

    def json(self, line, *words, **options):
        return self.run(line, *words, "--json", **options).json

    def start_python(self, *words, **options):
        return self.spawn(sys.executable, *words, **options)

    def python(self, *words, code=0, **options):
        return self.start_python(*words, **options).wait(code)

    def summary(self, run):
        """What `hortus runs` says of one run, less the size, which only it gives."""
        return next(each for each in self.json("runs") if each["run"] == run) | {"size_bytes": None}

    def processes(self):
        if not PROC.exists():
            pytest.skip("Finding processes needs /proc.")
        return processes_in(self.root)

    def worker_pids(self, role=None):
        return [each.pid for each in self.processes() if each.role and role in (None, each.role)]

    def server_pids(self):
        return [each.pid for each in self.processes() if each.is_server]

    def kill_everything(self):
        while found := self.processes():
            kill(*(each.pid for each in found))

    def close(self):
        """Stop the test's own commands, and fail if anything outlives them.

        The embedded server lingers on purpose, and a test of its own waits for that.
        """

        def strays():
            return [each for each in processes_in(self.root) if not (each.is_server or each.is_keeper)]

        for command in self.commands:
            command.process.kill()
            command.process.wait()
            print(repr(command))  # pytest shows it if the test failed.
        try:
            wait_until(lambda: not strays(), deadline_s=15)
        except AssertionError:
            pytest.fail(f"Processes were left behind: {strays()}")
        finally:
            kill(*(each.pid for each in processes_in(self.root)))
