"""A user's recipe whose agents each call one tool, which a test can watch and hold from another process."""

import json

from tests.support.waiting import wait_until

SOURCE = """
import asyncio
import json
import os
import time
from pathlib import Path

import hortus

HERE = Path(__file__)


def note(cents, context):
    with HERE.with_suffix(".calls").open("a") as file:
        file.write(json.dumps({{"cents": cents, "id": context.request_id, "pid": os.getpid()}}) + "\\n")


def is_held():
    return HERE.with_suffix(".gate").exists()


@hortus.tool({terms})
{define} pay(cents: int, context: hortus.ToolContext):
    note(cents, context)
    while is_held():
        {sleep}(0.01)
    {ending}


def desk() -> hortus.RunSpec:
    scripts = [[hortus.Decision(action="pay", arguments={{"cents": cents}})] for cents in range({agents})]
    agents = [hortus.Agent(f"a{{n}}", hortus.FakeModel(each), tools=[pay]) for n, each in enumerate(scripts)]
    return hortus.RunSpec(agents=agents, max_ticks=1)
"""


class Desk:
    """The run and its file are both named `name`. The nth agent pays n cents."""

    def __init__(self, project, terms="", *, name="desk", agents=1, is_async=False, ending="return cents"):
        define, sleep = ("async def", "await asyncio.sleep") if is_async else ("def", "time.sleep")
        source = SOURCE.format(terms=terms, agents=agents, define=define, sleep=sleep, ending=ending)
        self.file = project.write(f"{name}.py", source)
        self._project, self._name, self._agents = project, name, agents

    def start(self, *words):
        return self._project.start(f"play {self.file.name} run={self._name} --json", *words)

    def start_and_hold(self, *words):
        self.file.with_suffix(".gate").touch()
        command = self.start(*words)
        self.wait_for_calls(self._agents)
        return command

    def release(self):
        self.file.with_suffix(".gate").unlink()

    def resume(self, *words, code=0):
        return self._project.json("resume", self._name, *words, code=code)

    def calls(self):
        file = self.file.with_suffix(".calls")
        return list(map(json.loads, file.read_text().split("\n")[:-1])) if file.exists() else []

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.calls()) >= count, f"the tool has been called {count} times")

    def results(self):
        events = self._project.json("events", self._name)
        return {event["actor_id"]: event["payload"] for event in events if event["actor_id"] != "world"}
