"""What the pages are told, and what becomes of bad requests."""

import pytest

from tests.hortus.inspector.inspecting import ODD_NAME


def test_the_runs_are_listed_with_progress_and_size(ui):
    listed = {each["run"]: each for each in ui.get("runs")["runs"]}
    assert listed.keys() >= {"demo", "other", ODD_NAME}
    assert [listed["demo"][key] for key in ("status", "ticks", "max_ticks")] == ["finished", 20, 20]
    assert listed["demo"]["size_bytes"] > 0


def test_a_frame_is_the_world_that_agents_saw_in_that_tick(ui):
    frame = ui.get("frame", run="demo", tick=9)
    row = ui.get("events", run="demo", tick=9, agent="a2")["rows"][0]
    seen = ui.get("decision", id=row["request_id"])["observation"]
    assert seen["tick"] == 9
    assert frame["picture"]["agents"][2][:3] == ["a2", seen["view"]["x"], seen["view"]["y"]]
    assert frame["before"] == ui.get("frame", run="demo", tick=8)["picture"]
    assert ui.get("frame", run="demo", tick=0)["before"] is None


def test_pages_of_events_add_up_to_the_log(ui, gallery):
    pages = [ui.get("events", run="demo", tick=3)]
    while pages[-1]["has_more"]:
        pages.append(ui.get("events", run="demo", tick=3, after=pages[-1]["until"]))
    logged = [each for each in gallery.json("events demo") if each["tick"] >= 3]
    assert len(pages) > 1
    assert [row["event_id"] for page in pages for row in page["rows"]] == [
        each["event_id"] for each in logged if each["kind"] != "hortus.tick_ended"
    ]
    assert sum(pages[0]["kinds"].values()) == 6 + 1


def test_events_are_filtered_by_agent_and_kind(ui):
    rows = ui.get("events", run="demo", agent="a1", kind="MOVE_OK")["rows"]
    assert {(row["actor_id"], row["kind"]) for row in rows} == {("a1", "MOVE_OK")}
    assert ui.get("events", run="demo", agent="nobody")["rows"] == []


@pytest.mark.parametrize(
    ("path", "refusal"),
    [
        ("run", (400, "bad_request")),
        ("run?run=dmeo", (404, "unknown_run")),
        ("run?run=%FF%00", (404, "unknown_run")),
        ("frame?run=demo&tick=21", (404, "unknown_tick")),
        ("frame?run=demo&tick=-1", (400, "bad_request")),
        ("frame?run=demo&tick=soon", (400, "bad_request")),
        ("events?run=demo&tick=999999999999999999", (404, "unknown_tick")),
        ("events?run=demo&after=1.5", (400, "bad_request")),
        ("decision?id=", (404, "unknown_request")),
        ("decision?id=%7B%7D-%FF", (404, "unknown_request")),
        ("difference?a=demo&b=none", (404, "unknown_run")),
        ("runs?page=-1", (400, "bad_request")),
        ("runs?page=99999999999999999", (400, "bad_request")),
        ("agent?run=demo&id=%FF", (404, "unknown_agent")),
        ("hold?id=", (404, "unknown_hold")),
        ("report?run=demo", (400, "not_driven")),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(ui, path, refusal):
    assert ui.ask(f"/api/{path}").refusal == refusal


@pytest.mark.parametrize(
    ("body", "code"),
    [
        pytest.param(b"\xff{", "bad_request", id="no JSON"),
        pytest.param(b'{"id": "a", "answer": "maybe"}', "bad_request", id="no answer"),
        pytest.param(b" " * 1_000_001, "too_large", id="too large"),
    ],
)
def test_a_bad_body_is_refused(ui, body, code):
    assert ui.ask("/api/settle", body, Origin=ui.origin).refusal == (400, code)
