"""Pausing, resuming and losing queues leave no mark, and buy nothing twice."""

import pytest

from bus import runs
from bus.resume import mark_running
from contracts.records import Decided
from tests.bus.conformance.bench import POOL, QUEUES, STAGES


def assert_finishes_with_each_reply_bought_once(run):
    assert run.play().header.status == "finished"
    assert len(run.policy.asked) == run.header.decisions == 6


@pytest.mark.parametrize("stage", STAGES)
def test_a_pause_starts_no_work_and_a_resume_goes_on_where_the_records_end(run, stage):
    queue = run.bring_to(stage)
    runs.stop(run.store, run.uid, "paused", "requested")
    assert not run.take(queue)
    assert run.resume()
    assert_finishes_with_each_reply_bought_once(run)


@pytest.mark.parametrize("stage", STAGES)
def test_deleted_queues_are_rebuilt(run, stage):
    run.bring_to(stage)
    run.client.delete(*map(run.stream, QUEUES), run.keys.gathered)
    assert_finishes_with_each_reply_bought_once(run)


def test_a_reply_in_flight_at_a_pause_is_kept(run):
    entries = run.take(run.bring_to(Decided))
    runs.stop(run.store, run.uid, "paused", "requested")
    run.commit(run.work_for("model", entries), "model", entries)
    run.resume()
    assert_finishes_with_each_reply_bought_once(run)


def test_of_two_resumes_that_saw_the_same_run_only_the_first_takes_effect(run):
    seen = run.header
    assert mark_running(run.store, seen, "first")
    assert not mark_running(run.store, seen, "second")
    assert run.header.pool == "first"


def test_a_resume_leaves_a_live_worker_its_calls(run):
    run.take(run.bring_to(Decided))
    run.resume(live=[run.me.name])
    run.serve("agent")
    assert not run.take("model", run.consumer())


def test_a_resume_hands_on_a_dead_workers_calls_without_waiting_for_its_lease(run):
    run.take(run.bring_to(Decided))
    run.resume(live=[])
    run.serve("agent")
    assert len(run.take("model", run.consumer())) == 3


def test_a_resume_that_races_a_cancel_does_not_revive_the_run(run):
    seen = run.header
    runs.stop(run.store, run.uid, "cancelled")
    assert not mark_running(run.store, seen, POOL)
    assert run.header.status == "cancelled"


def test_a_pause_does_not_reopen_a_finished_run(run):
    runs.stop(run.store, run.play().uid, "paused", "requested")
    assert run.header.status == "finished"
