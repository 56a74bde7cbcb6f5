import json
import sys
from textwrap import dedent
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from contracts.errors import InvalidInput
from hortus.cli.verbs import verb_command
from hortus.console import foreground


class Project:
    """A user's working directory, and the verbs as the user types them there."""

    def __init__(self, root):
        self.root = root

    def write(self, path, source):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(source).lstrip())

    def recipe(self, source, name="mine"):
        self.write(f"recipes/{name}.py", "from hortus.recipes import *\n" + dedent(source).lstrip())

    def run(self, line):
        verb, *words = line.split()
        return CliRunner().invoke(verb_command(verb), words, catch_exceptions=False)

    def json(self, line):
        return json.loads(self.run(f"{line} --json").stdout)

    def dry(self, line):
        return self.json(f"{line} --dry-run")

    def refusal(self, line):
        with pytest.raises(InvalidInput) as refused:
            self.run(f"{line} --dry-run")
        return str(refused.value)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # Loading a recipe adds its folder.
    return Project(tmp_path)


@pytest.fixture
def show(project):
    """Make `show` a verb of the user's that takes a config of the given type."""

    def define(config_type):
        project.write(
            "tools/show.py",
            f"""
            from typing import List
            from hortus.recipes import *

            class Show(Tool[{config_type}]):
                def invoke(self, args):
                    pass
            """,
        )

    return define


@pytest.fixture
def played(monkeypatch):
    """What `play` hands to the runtime, which here answers that the run is paused."""
    seen = SimpleNamespace()

    def start(name, spec, limits, location, options, *, as_json, **_):
        vars(seen).update(name=name, spec=spec, limits=limits, as_json=as_json, data_dir=location.data_dir)
        vars(seen).update(pool=options.pool, detach=options.detach)
        return 3

    monkeypatch.setattr(foreground, "start", start)
    monkeypatch.setattr("hortus.spec.pin.pin", lambda spec, *_, **__: SimpleNamespace(spec=spec, load=None))
    return seen
