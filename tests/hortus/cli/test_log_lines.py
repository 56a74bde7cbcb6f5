"""One JSON line per operation, in a file of the run's."""

import json
from collections import Counter
from datetime import datetime

from tests.support.tallies import write_tally

FIELDS = {
    *("timestamp", "run", "tick", "agent", "request_id"),
    *("component", "operation", "outcome", "duration_ms", "error_code"),
}


def lines_of(project):
    (file,) = project.root.glob(".hortus/logs/*.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_each_line_has_the_same_fields_and_no_more(played):
    for line in lines_of(played):
        assert line.keys() == FIELDS
        assert line["run"] == "demo"
        assert datetime.fromisoformat(line["timestamp"]).tzinfo


def test_each_decision_has_a_line_from_each_stage(played):
    decisions = played.summary("demo")["decisions"]
    components = Counter(line["component"] for line in lines_of(played))
    assert components == {"agent": decisions, "model": 2 * decisions, "executor": decisions}


def test_a_rejection_is_logged_with_its_code(played):
    event = next(event for event in played.json("events demo") if event["kind"] == "MOVE_REJECTED")
    lines = [line for line in lines_of(played) if line["request_id"] == event["request_id"]]
    assert [line["component"] for line in lines if line["error_code"]] == ["executor"]


def test_a_hold_is_logged_but_no_reasoning_is_and_nothing_reaches_the_terminal(project):
    write_tally(project, decide="1 / 0")
    play = project.run("play tally.py", code=3)
    assert "dead_letter" in {line["outcome"] for line in lines_of(project)}
    assert "There is more" not in str(lines_of(project))
    assert "duration_ms" not in play.stdout + play.stderr
