"""`hortus ui` as a test starts it, and requests to it."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from tests.support.waiting import DEADLINE_S

MARKUP = "<img src='x' onerror='alert(1)'><b>bold</b>"
ODD_NAME = "Jo's <b>shop</b>/../a&b?c#d"


def add_files(project):
    """Give the project `shop.py` and `hall.py`, and with each a command that starts its runs."""
    for name in ("shop.py", "hall.py"):
        project.write(name, Path(__file__).with_name(name).read_text())


def assert_markup_is_text(page, expect):
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)


def run_copied(project, part, *, code=0, **options):
    """Run the first command that this part of a page offers, as a shell would."""
    return project.spawn("/bin/sh", "-c", part.locator(".command code").first.inner_text(), **options).wait(
        code
    )


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Inspector:
    """It is always reached over loopback, whatever Host a request names."""

    def __init__(self, project, *words, **options):
        self.command = project.start("ui --port 0", *words, **options)
        self.command.wait_to_say("Ctrl-C")
        self.port = int(re.search(r":(\d+)/", self.command.stdout)[1])
        self.origin = f"http://127.0.0.1:{self.port}"

    def ask(self, path, body=None, **headers):
        """A POST if it has a body. `_` in a header's name stands for `-`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_S)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, dict(response.headers), response.read().decode())

    def get(self, route, /, **query):
        reply = self.ask(f"/api/{route}?{urlencode(query)}")
        assert reply.status == 200, reply.text
        return reply.json

    def settle(self, **answer):
        return self.ask("/api/settle", json.dumps(answer), Origin=self.origin)

    def url(self, path, /, **query):
        return f"{self.origin}{path}?{urlencode(query)}".removesuffix("?")
