from contextlib import closing
from pathlib import Path
from textwrap import dedent

import pytest

from bus import foundry
from bus.connection.location import Location
from contracts.evaluators import Inspect, Register
from contracts.tools import ToolContext
from hortus.optimize.foundry import evaluators, tool_for
from workers.registrar.inspection import inspect
from workers.registrar.registration import register


class Workshop:
    """A user's folder, with the registrar's and the executor's handlers called in this process."""

    def __init__(self, root, store):
        self.root, self.store = root, store

    def write(self, path, source):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(source if isinstance(source, bytes) else dedent(source).lstrip().encode())
        return file

    def inspect(self, path, timeout_s=30, **options):
        asked = Inspect(
            path=str(self.root / path), working_dir=str(self.root), timeout_s=timeout_s, **options
        )
        return inspect(asked, evaluators(self.store))

    def confirm(self, inspection, request_id=None):
        request_id = request_id or f"request-{foundry.read(self.store).position.length}"
        return register(
            self.store, request_id, Register(source=inspection.source, evaluators=inspection.candidates)
        )

    def register(self, path, **options):
        return self.confirm(self.inspect(path, **options))

    def caller(self, timeout_s=30):
        """A function of an id and a point, through one tool with the present versions."""
        tool = tool_for(self.store, evaluators(self.store), timeout_s)
        context = ToolContext("request", "run", "actor")
        return lambda name, *x: tool.prepare({"evaluator": name, "x": x}, context)()


@pytest.fixture
def workshop(tmp_path, own_redis, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Location(tmp_path / ".hortus", own_redis.url).open()) as store:
        yield Workshop(Path.cwd(), store)
