"""The commands that only read."""

import json
import subprocess

import pytest

from tests.support.gardens import AGENTS, HALFWAY, TICKS
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def events(played):
    return [json.loads(line) for line in played.run("events demo").stdout.splitlines()]


def test_runs_lists_each_run(played):
    assert [(each["run"], each["status"], each["ticks"]) for each in played.json("runs")] == [
        ("demo", "finished", 20)
    ]
    assert played.run("runs").stdout.splitlines()[1].split()[:4] == ["demo", "play", "finished", "20"]


def test_events_are_json_lines_or_one_list(played, events):
    fields = {"event_id", "request_id", "actor_id", "tick", "kind", "payload", "world_revision"}
    assert all(event.keys() >= fields for event in events)
    assert played.json("events demo") == events


def test_events_go_on_after_a_given_one(played, events):
    assert played.json("events demo --after", events[9]["event_id"]) == events[10:]
    assert played.json("events demo --after", events[-1]["event_id"]) == []


def test_events_are_followed_as_they_come_and_to_the_end(project, garden):
    play = garden.start_and_hold()
    follow = project.start("events demo --follow")
    follow.wait_to_say(f'"tick": {HALFWAY - 1}')
    assert follow.code is None

    garden.assert_ends_calmly(play)
    assert follow.wait(0).stdout == project.run("events demo").stdout
    assert f'"tick": {TICKS - 1}' in follow.stdout


def test_a_reader_that_leaves_early_causes_no_traceback(played):
    events = played.start("events demo", stdout=subprocess.PIPE)
    events.process.stdout.close()
    assert events.wait().stderr == ""


def test_replay_gives_the_digest_of_play_and_starts_no_worker(played):
    replay = played.start("replay --run demo --json")

    def has_ended():
        assert played.worker_pids() == []
        return replay.code is not None

    wait_until(has_ended, "the replay ends")
    summary = played.summary("demo")
    assert all(replay.json[key] == summary[key] for key in ("run", "digest", "world_revision"))


def test_replay_stops_at_a_revision(played):
    early, last = played.json("replay --run demo --at 5"), played.json("replay --run demo")
    assert early["world_revision"] == 5
    assert early["digest"] != last["digest"]
    assert early["state"] != last["state"]


@pytest.mark.parametrize(("kind", "status"), [("MOVE_OK", "ok"), ("MOVE_REJECTED", "rejected")])
def test_trace_shows_a_decision_from_observation_to_event(played, events, kind, status):
    event = next(event for event in events if event["kind"] == kind)
    trace = played.json("trace", event["request_id"])

    assert trace["observation"]["actor_id"] == event["actor_id"]
    assert [attempt["outcome"] for attempt in trace["attempts"]] == ["ok"]
    assert trace["decision"]["action"] == trace["tool_call"]["action"] == "move"
    assert trace["tool_call"]["world_revision"] == trace["observation"]["world_revision"]
    assert trace["tool_result"]["status"] == status
    assert event in trace["events"]
    assert kind in played.run("trace", event["request_id"]).stdout


def test_trace_and_status_show_calls_that_are_in_flight(project, garden, policy):
    garden.start_and_hold()
    trace = project.json("trace", policy.calls(tick=HALFWAY)[0].request_id)
    assert (trace["observation"]["tick"], trace["decision"]) == (HALFWAY, None)

    (lag,) = project.json("status")["queues"]
    assert (lag["run"], lag["model"]) == ("demo", AGENTS)
    assert project.summary("demo")["status"] == "running"


def test_looking_at_an_empty_directory_creates_nothing(project):
    assert "hortus play navigation" in project.run("runs").stdout
    assert project.json("runs") == []
    assert project.json("status").items() >= {"workers": [], "waiting": []}.items()
    assert list(project.root.iterdir()) == []


def test_a_state_or_a_metric_that_json_cannot_hold_is_still_printed_as_json(project):
    project.write(
        "grid.py",
        """
        import math, msgspec, hortus

        class State(msgspec.Struct):
            cells: dict[tuple[int, int], str]
            best: float = math.inf

        class Grid(hortus.World[State]):
            def initial(self, context): return State({(0, 1): "wall"})
            def observe(self, state, actor_id): return {}
            def metrics(self, state): return {"mean": math.nan}

        hortus.run(hortus.RunSpec(world=Grid(), agents=[hortus.Agent("a")], max_ticks=1), name="grid")
        """,
    )
    project.python("grid.py")
    assert project.json("replay --run grid")["state"] == {"cells": {"[0, 1]": "wall"}, "best": None}
    assert project.json("table grid metrics") == [{"tick": 0, "name": "mean", "value": None}]
