import json

import pytest

from tests.support.waiting import wait_until

FUNCTIONS = """
import json
import time
from pathlib import Path

HERE = Path({root!r})


def _note(x):
    with (HERE / "diary").open("a") as file:
        file.write(json.dumps(list(x)) + "\\n")
    while (limit := _gate()) and len((HERE / "diary").read_text().splitlines()) > limit:
        time.sleep(0.01)


def _gate():
    try:
        return int((HERE / "gate").read_text())
    except FileNotFoundError:
        return None


def banana(x):
    _note(x)
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def chain(x):
    _note(x)
    return sum((v - i) ** 4 + (v - i) ** 2 for i, v in enumerate(x)) + 1


def get_x0(x):
    return x[0]


def analyse(x):
    return {{"mass": x[0] ** 2 + x[1] ** 2, "stress": 4 - x[0] - x[1], "gaps": [x[0], x[1] - 0.75]}}


def margins(x):
    return [x[0] - 1.5, x[1] + 10]


def licensed(x):
    if (HERE / "no-licence").exists():
        raise RuntimeError("no licence")
    return (x[0] - 1) ** 2 + (x[1] - 2) ** 2
"""


class Model:
    """A registered file whose objectives note each call, and wait at a gate."""

    def __init__(self, project):
        self._diary, self._gate = project.root / "diary", project.root / "gate"
        self.file = project.write("model.py", FUNCTIONS.format(root=str(project.root)))
        project.run("register model.py --yes")
        self.forget()

    def forget(self):
        self._diary.write_text("")

    def calls(self):
        return [tuple(json.loads(line)) for line in self._diary.read_text().split("\n")[:-1]]

    def hold(self, *, after):
        draft = self._gate.with_suffix(".draft")
        draft.write_text(str(after))
        draft.replace(self._gate)

    def wait_at_the_gate(self):
        wait_until(lambda: len(self.calls()) > int(self._gate.read_text()), "a call waits at the gate")

    def release(self):
        self._gate.unlink()


@pytest.fixture
def model(project):
    return Model(project)
