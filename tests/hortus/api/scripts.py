"""What the tests of the Python API share."""

from pathlib import Path
from textwrap import dedent

import hortus
from tests.hortus.api import shop

SHOP = Path(shop.__file__).read_text()


def with_shop(source):
    return f"{SHOP}\n\n{dedent(source)}"


def scripted(*decisions):
    return hortus.FakeModel(script=decisions)


def do(action, **arguments):
    return hortus.Decision(action=action, arguments=arguments)


def observations(run, actor_id):
    rows = (row for row in run.table("decisions") if row["actor_id"] == actor_id)
    return [run.trace(row["request_id"]).observation for row in rows]


def kinds(run):
    return [event.kind for event in run.events() if event.kind != "hortus.tick_ended"]
