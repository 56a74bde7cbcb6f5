import json
import re
from pathlib import Path

import pytest
from msgspec import Struct

import hortus
from examples import nim
from hortus.inspector import replay_page
from hortus.inspector.pictures import picture_of
from hortus.recipes import EnvConfig
from tests.hortus.inspector.hall import LONG
from tests.support.gardens import HALFWAY, TICKS
from tests.support.waiting import wait_until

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


def opened(page, file, html=None, *, tick):
    if html:
        file.write_text(html)
    page.goto(f"{file.as_uri()}#tick={tick}")


def test_replay_plays_an_episode_and_writes_a_page_that_fetches_nothing(project, page, expect):
    report = project.json("replay arena env.max_ticks=3 run=../demo")
    file = Path(report["page"])
    assert (report["status"], file.parent) == ("finished", project.root / ".hortus/replays")
    assert not re.search(r"https?:|src=|href=", file.read_text())
    assert [frame["tick"] for frame in frames_of(file.read_text())] == [0, 1, 2, 3]
    opened(page, file, tick=2)
    expect(page.locator("#tick")).to_have_text("tick 2 of 3")
    expect(page.get_by_role("img", name="A garden with 6 agents")).to_be_visible()
    expect(page.locator("#events")).to_contain_text("MOVE_OK")


def test_an_episode_that_pauses_gets_its_page_once_it_is_resumed(project, policy):
    policy.hold(from_tick=HALFWAY)
    playing = project.start(
        f"replay navigation run=demo env.max_ticks={TICKS} page=my.html policy_uri={policy.uri}"
    )
    policy.wait_for_calls(1, tick=HALFWAY)
    pausing = project.start("pause demo")
    wait_until(lambda: project.summary("demo")["status"] == "paused")
    policy.release()
    pausing.wait(0)
    (command,) = re.findall("now or later, with: (.*)", playing.wait(3).stderr)

    assert "replay --run demo page=" in project.run("resume demo").stdout
    project.spawn("/bin/sh", "-c", command).wait(0)
    assert frames_of((project.root / "my.html").read_text())[-1]["tick"] == TICKS
    assert "in a folder that exists" in project.run("replay --run demo page=no/such.html", code=2).stderr


@pytest.mark.usefixtures("meeting")
def test_on_a_phone_the_scrubber_stays_put_and_the_keys_work_after_any_click(gallery, page, expect):
    page.set_viewport_size({"width": 375, "height": 700})
    opened(page, Path(gallery.json("replay --run meeting page=meeting.html")["page"]), tick=0)
    expect(page.locator("#failure")).to_contain_text("ZeroDivisionError")
    scrubber, tick = page.get_by_role("slider"), page.locator("#tick")
    place = scrubber.bounding_box()
    assert place["width"] > 250
    scrubber.fill("60")
    expect(page.locator("#metrics strong")).to_have_text(["0.004", "3", f"{LONG:,}"])
    expect(page.locator("#stage")).to_contain_text(str(LONG))
    assert scrubber.bounding_box() == place
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    for control in ("#scrubber", "#play", "#speed", "summary"):
        scrubber.fill("20")
        page.locator(control).first.focus()
        page.keyboard.press("ArrowRight")
        expect(tick).to_have_text("tick 21 of 60")
        page.locator(control).first.focus()
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            expect(page.locator("#play")).to_have_text(label)


def test_markup_in_a_run_stays_text(tmp_path, page):
    talker = hortus.FakeModel(
        [hortus.Decision(action="send_message", arguments={"to": "all", "text": MARKUP})]
    )
    spec = hortus.RunSpec(world=Wall(), agents=[hortus.Agent("<b>", policy=talker)], max_ticks=1)
    html = replay_page.page_of(hortus.testing.run(spec, check=False)._handle)
    opened(page, tmp_path / "page.html", html, tick=1)
    body = page.inner_html("main")
    assert "<img" not in body
    assert body.count("&lt;img src=x&gt;{{title}}") == 3  # The tree's key, its value, and the message.


def test_a_long_run_is_thinned_evenly_and_keeps_its_ends(monkeypatch):
    monkeypatch.setattr(replay_page, "_MOST_BYTES", 5_000)
    run = hortus.testing.run(EnvConfig(num_agents=1, max_ticks=21).run_spec(), check=False)
    *ticks, last = (frame["tick"] for frame in frames_of(replay_page.page_of(run._handle)))
    assert ticks[1] > 1 and ticks == list(range(0, 21, ticks[1])) and last == 21


def test_a_world_that_draws_itself_is_shown_so():
    assert picture_of(nim.Nim(), nim.State([1, 2])) == {"kind": "text", "text": "0: o\n1: oo"}
