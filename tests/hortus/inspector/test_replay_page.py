import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from msgspec import Struct

import hortus
from examples import nim
from hortus.inspector import replay_page
from hortus.inspector.pictures import picture_of
from hortus.recipes import EnvConfig

MARKUP = "</script><img src=x>{{title}}<!--"


class Board(Struct):
    notes: dict[str, str]


class Wall(hortus.World[Board]):
    def initial(self, context):
        return Board({MARKUP: MARKUP})

    def observe(self, state, actor_id):
        return None


def frames_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["frames"]


def rendered(page, folder, tick):
    """The body that a browser makes of the page, without its scripts."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("It needs chromium on the PATH.")
    (file := folder / "page.html").write_text(page)
    flags = [
        "--headless",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={folder}/profile",
    ]
    command = [chromium, *flags, "--dump-dom", f"{file.as_uri()}#tick={tick}"]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return dom.partition("<body>")[2].partition("<script")[0]


def test_replay_plays_an_episode_and_writes_a_page_that_fetches_nothing(project, tmp_path):
    report = project.json("replay arena env.max_ticks=3 run=../demo")
    file = Path(report["page"])
    assert (report["status"], file.parent) == ("finished", project.root / ".hortus/replays")
    assert not re.search(r"https?:|src=|href=", file.read_text())
    assert [frame["tick"] for frame in frames_of(file.read_text())] == [0, 1, 2, 3]
    body = rendered(file.read_text(), tmp_path, tick=2)
    assert "tick 2 of 3" in body and "A garden with 6 agents" in body and "MOVE_OK" in body


def test_markup_in_a_run_stays_text(tmp_path):
    talker = hortus.FakeModel(
        [hortus.Decision(action="send_message", arguments={"to": "all", "text": MARKUP})]
    )
    spec = hortus.RunSpec(world=Wall(), agents=[hortus.Agent("<b>", policy=talker)], max_ticks=1)
    body = rendered(replay_page.page_of(hortus.testing.run(spec, check=False)._handle), tmp_path, tick=1)
    assert "<img" not in body
    assert body.count("&lt;img src=x&gt;{{title}}") == 3  # The tree's key, its value, and the message.


def test_a_long_run_is_thinned_evenly_and_keeps_its_ends(monkeypatch):
    monkeypatch.setattr(replay_page, "_MOST_BYTES", 5_000)
    run = hortus.testing.run(EnvConfig(num_agents=1, max_ticks=21).run_spec(), check=False)
    *ticks, last = (frame["tick"] for frame in frames_of(replay_page.page_of(run._handle)))
    assert ticks[1] > 1 and ticks == list(range(0, 21, ticks[1])) and last == 21


def test_a_world_that_draws_itself_is_shown_so():
    assert picture_of(nim.Nim(), nim.State([1, 2])) == {"kind": "text", "text": "0: o\n1: oo"}
