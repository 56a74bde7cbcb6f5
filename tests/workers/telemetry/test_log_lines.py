"""One JSON line for each operation, with fixed fields and nothing that an agent saw or thought."""

import json
from datetime import datetime

import pytest

from contracts.errors import NetworkFailure
from contracts.records import Decided
from workers.run_files import RunFiles
from workers.telemetry.log_lines import LogWriter

FIELDS = {
    *("timestamp", "run", "tick", "agent", "request_id"),
    *("component", "operation", "outcome", "duration_ms", "error_code"),
}


@pytest.fixture
def lines_of(tmp_path):
    def play(run):
        run.play(run.worker(report=LogWriter(tmp_path, "everything").write))
        return list(map(json.loads, RunFiles(tmp_path, run.header).path("jsonl").read_bytes().splitlines()))

    return play


def outcomes(lines):
    return [(line["operation"], line["outcome"], line["error_code"]) for line in lines]


def test_each_stage_of_a_decision_has_a_line_with_exactly_the_documented_fields(start, lines_of):
    lines = lines_of(run := start())
    assert [line["operation"] for line in lines] == ["observe", "decide", "call", "execute"]
    for line in lines:
        assert line.keys() == FIELDS
        assert datetime.fromisoformat(line["timestamp"]).tzinfo
        assert (line["run"], line["tick"], line["agent"]) == ("bench", 0, "ann")
        assert (line["request_id"], line["component"]) == (run.policy.asked[0], "everything")


def test_a_rejection_has_its_code(start, lines_of):
    assert ("execute", "rejected", "bare") in outcomes(lines_of(start(agents=["ann", "bo", "cy"])))


def test_a_failed_attempt_and_its_hold_have_their_code_and_not_their_text(start, lines_of):
    run = start()
    run.policy.errors = iter([NetworkFailure("rate_limited", "Private words.", retry_after_s=10**6)])
    lines = lines_of(run)
    assert outcomes(lines[1:]) == [
        ("attempt", "network_failure", "rate_limited"),
        ("hold", "model", "rate_limited"),
    ]
    assert all(line.keys() == FIELDS for line in lines)
    assert "Private" not in str(lines)


def test_a_repeat_is_told_from_the_first_time(start, lines_of):
    run = start()
    copies = run.queued(run.bring_to(Decided))
    run.serve("model")
    run.enqueue("model", *copies)
    run.client.delete(run.stream("agent"))
    assert ("decide", "repeat", None) in outcomes(lines_of(run))


def test_a_journal_that_cannot_be_written_does_not_cost_the_run(start, tmp_path):
    (tmp_path / "logs").write_text("A file, where a folder should be.")
    run = start()
    assert run.play(run.worker(report=LogWriter(tmp_path, "everything").write)).header.status == "finished"
