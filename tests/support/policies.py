"""A user's policy that a test can watch and hold, from another process."""

import json
from typing import NamedTuple

from tests.support.waiting import wait_until

SOURCE = """
import asyncio
import json
import os
from pathlib import Path

import hortus

HERE = Path(__file__)


def is_held(tick):
    try:
        return tick >= int(HERE.with_suffix(".gate").read_text())
    except FileNotFoundError:
        return False


def note(suffix, observation):
    call = [observation.request_id, observation.actor_id, observation.tick, os.getpid()]
    with HERE.with_suffix(suffix).open("a") as file:
        file.write(json.dumps(call) + "\\n")


class Policy:
    async def decide(self, observation):
        note(".calls", observation)
        while is_held(observation.tick):
            await asyncio.sleep(0.01)
        note(".replies", observation)
        return await hortus.FakeModel().decide(observation)
"""


class Call(NamedTuple):
    request_id: str
    actor_id: str
    tick: int
    pid: int


class GatedPolicy:
    """Decides as `fake://` does, so it gives the same digest. It notes each call, then waits at the gate."""

    def __init__(self, project, name="gated"):
        self.file = project.write(f"{name}.py", SOURCE)
        self.uri = f"python://{name}.py:Policy"
        self._gate = self.file.with_suffix(".gate")

    def hold(self, *, from_tick):
        """Calls of this tick and later wait, and earlier ones go on."""
        draft = self._gate.with_suffix(".draft")
        draft.write_text(str(from_tick))
        draft.replace(self._gate)

    def release(self):
        self._gate.unlink(missing_ok=True)

    def calls(self, tick=None):
        return self._noted(".calls", tick)

    def wait_for_calls(self, count, *, tick):
        wait_until(lambda: len(self.calls(tick)) >= count, f"the policy has had {count} calls of tick {tick}")
        return self.calls(tick)

    def wait_for_replies(self, count, *, tick):
        wait_until(lambda: len(self._noted(".replies", tick)) >= count, f"{count} calls have passed the gate")

    def repeats(self):
        """Each call for a request that had been asked before."""
        calls = self.calls()
        first = {call.request_id: place for place, call in reversed(list(enumerate(calls)))}
        return [call for place, call in enumerate(calls) if first[call.request_id] != place]

    def _noted(self, suffix, tick):
        file = self.file.with_suffix(suffix)
        whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
        calls = [Call(*json.loads(line)) for line in whole_lines]
        return [call for call in calls if tick in (None, call.tick)]
