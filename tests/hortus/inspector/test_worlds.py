"""The user's code in the inspector: how much of it runs, which version, and what if it cannot."""

import pytest

from tests.hortus.inspector.inspecting import ODD_NAME, Inspector, add_files
from tests.support.waiting import wait_until

EVENTS_PER_TICK = 400
MOST_FOLDED = 2_000 + 2 * EVENTS_PER_TICK  # From a snapshot, and through one tick.


@pytest.fixture(scope="module")
def long_run(gallery):
    gallery.python("shop.py", "long", "long")


def folded_for(ui, run, tick):
    """How many events a jump to that tick folds."""
    _, before = ui.get("frame", run=run, tick=0)["picture"]["text"].split()
    till, after = ui.get("frame", run=run, tick=tick)["picture"]["text"].split()
    assert int(till) == tick * EVENTS_PER_TICK
    return int(after) - int(before)


def assert_shows_all_but_the_world(ui, run, why):
    assert why in ui.get("frame", run=run, tick=1)["note"]
    assert why in ui.get("metrics", run=run)["note"]
    row = ui.get("events", run=run)["rows"][0]
    assert ui.get("decision", id=row["request_id"])["decision"]["action"] == "buy"


@pytest.mark.usefixtures("long_run")
class TestALongRun:
    def test_a_jump_folds_no_more_for_being_far(self, ui):
        assert max(folded_for(ui, "long", tick) for tick in (139, 7, 140, 64)) <= MOST_FOLDED

    def test_nor_does_it_in_a_fork(self, ui, gallery):
        gallery.run("fork long --at-tick 30 --run copied max_ticks=30")
        assert max(folded_for(ui, "copied", tick) for tick in (29, 7, 18)) <= MOST_FOLDED

    def test_metrics_are_sampled_and_reach_the_end(self, ui):
        samples = wait_until(lambda: (found := ui.get("metrics", run="long"))["complete"] and found)
        assert samples["ticks"] == list(range(0, 141, 2))
        assert samples["metrics"] == [{"till": tick * EVENTS_PER_TICK} for tick in samples["ticks"]]

    def test_a_search_that_finds_nothing_stops_and_can_go_on(self, ui):
        first = ui.get("events", run="long", kind="NONE")
        assert (first["rows"], first["until"], first["has_more"]) == ([], 50_000, True)
        assert not ui.get("events", run="long", kind="NONE", after=first["until"])["has_more"]


def test_each_run_gets_its_own_version_of_a_file(project):
    def till(run):
        return ui.get("frame", run=run, tick=3)["picture"]["state"]["till"]

    add_files(project)
    shop = project.root / "shop.py"
    project.python("shop.py", "shop", "cheap")
    ui = Inspector(project)
    assert till("cheap") == 6

    shop.write_text(shop.read_text().replace("PRICE = 1", "PRICE = 5"))
    project.python("shop.py", "shop", "dear")
    assert [till(run) for run in ("dear", "cheap", "dear")] == [30, 6, 30]

    ui = Inspector(project)  # This one has never seen the old file.
    assert [till("dear"), till("cheap")] == [30, 6]


def test_an_archives_code_does_not_run_without_consent(gallery, project):
    gallery.run("export", ODD_NAME, str(project.root / "shop.hortus"))
    project.run("import shop.hortus")
    assert_shows_all_but_the_world(Inspector(project), ODD_NAME, "--accept-code")


def test_a_world_that_fails_or_hangs_costs_one_picture(gallery):
    gallery.python("shop.py", "stuck", "stuck")
    ui = Inspector(gallery)  # If it hangs, it takes no other test with it.
    assert "shop.py, line" in ui.get("frame", run="stuck", tick=0)["note"]
    assert "Stuck.draw took more than 2 s" in ui.get("frame", run="stuck", tick=2)["note"]
    assert ui.get("frame", run="stuck", tick=4)["picture"]["text"] == "25 percent"
