"""The command line, called in the test's own process. That saves a table of mistakes a start for each row."""

import os
import shlex
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner

from hortus.cli import main
from tests.support.commands import Result
from tests.support.project import Project


class InProcessProject(Project):
    """Its `start` returns only when the command has ended. An exception that escapes fails the test."""

    def start(self, line, *words, cwd=None, env=None):
        return Call([*shlex.split(line), *map(str, words)], cwd or self.root, self.env | (env or {}))


class Call(Result):
    def __init__(self, words, cwd, env):
        with chdir(cwd), patch.dict(os.environ, env, clear=True), imports_undone(cwd):
            result = CliRunner().invoke(main, words, prog_name="hortus", catch_exceptions=False)
        self.words = ["hortus", *words]
        self.stdout, self.stderr, self.code = result.stdout, result.stderr, result.exit_code


@contextmanager
def imports_undone(folder):
    """Only the user's modules are forgotten, since libraries such as NumPy cannot be imported twice."""
    before = set(sys.modules)
    try:
        with patch.object(sys, "path", [*sys.path]):
            yield
    finally:
        for name in set(sys.modules) - before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if file and Path(file).resolve().is_relative_to(Path(folder).resolve()):
                del sys.modules[name]
