"""A commit takes effect whole or not at all, and only where the log is as its writer thought."""

from unittest.mock import patch

import pytest
from msgspec.structs import replace

from bus import runs
from bus.commit_plan import Commit
from contracts.log import START, Position
from contracts.records import Answered, Called, Decided, Observed
from tests.bus.conformance.bench import STAGES
from tests.simulation.process import LostReply

ELSEWHERE = Position(7, "f" * 64)


def elsewhere(record, position=ELSEWHERE):
    return replace(record, turn=replace(record.turn, position=position))


def prepared(run, stage):
    queue = run.bring_to(stage)
    entries = run.take(queue)
    return run.work_for(queue, entries), queue, entries


def test_one_commit_records_appends_sends_and_acknowledges(run):
    work, queue, entries = prepared(run, Answered)
    assert run.commit(work, queue, entries).outcome == "ok"
    assert len(run.records(Answered)) == 3
    assert run.header.position == work.append.pages[-1].end
    assert len(run.events()) == run.header.length
    assert len(run.queued("agent")) == 1
    assert not run.queued("executor")


@pytest.mark.parametrize("start", [ELSEWHERE, Position(0, "f" * 64)], ids=["length", "digest"])
def test_an_append_at_another_position_changes_nothing(run, start):
    work, queue, entries = prepared(run, Answered)
    work.append.start, before = start, run.contents()
    assert run.commit(work, queue, entries).outcome == "moved"
    assert run.contents() == before


def test_an_append_with_one_answer_recorded_before_changes_nothing(run):
    work, queue, entries = prepared(run, Answered)
    run.commit(Commit(work.messages[:1]), queue)
    before = run.contents()
    assert run.commit(work, queue, entries).outcome == "moved"
    assert run.contents() == before


def test_nothing_is_appended_to_a_log_that_was_deleted(run):
    run.serve(*STAGES.values())
    work, queue, entries = prepared(run, Answered)
    run.client.delete(run.keys.log)
    assert run.commit(work, queue, entries).outcome == "moved"
    assert not run.client.exists(run.keys.log)


@pytest.mark.parametrize("stage", STAGES)
def test_the_same_bytes_sent_again_after_a_lost_reply_have_one_effect(run, stage):
    work, queue, entries = prepared(run, stage)
    do, lost = run.store.do, []

    def lose_the_first_reply(operation):
        def unlucky(client):
            reply = operation(client)
            if not lost:
                lost.append(reply)
                raise LostReply
            return reply

        return do(unlucky)

    with patch.object(run.store, "do", lose_the_first_reply):
        run.commit(work, queue, entries)

    assert lost == [[[b"ok"]]]
    assert len(run.records(stage)) == 3
    assert run.play().header.status == "finished"
    assert len(run.policy.asked) == run.header.decisions == 6


@pytest.mark.parametrize("position", [ELSEWHERE, Position(5, "f" * 64)])
def test_a_record_from_a_log_that_no_longer_exists_is_dropped_and_its_batch_is_kept(run, position):
    run.serve(*STAGES.values())
    work, queue, entries = prepared(run, Decided)
    first, *others = work.messages
    receipt = run.commit(Commit([elsewhere(first, position), *others]), queue, entries)
    assert list(receipt.recorded) == others
    assert first.key not in {record.key for record in run.records()}


def test_a_record_may_stand_on_any_earlier_position_of_the_log(run):
    run.serve(*STAGES.values())
    earlier = run.header.position
    (record, *_) = run.play().records(Observed)
    late = [
        replace(record, turn=replace(record.turn, request_id=str(at), position=at)) for at in (START, earlier)
    ]
    assert list(run.commit(Commit(late), "agent").recorded) == late


def test_work_that_stands_on_a_lost_position_is_refused(run):
    failure = Commit(ends_as="failed", stands_on=ELSEWHERE)
    assert run.commit(failure, "agent").outcome == "moved"
    assert run.header.status == "running"


def test_a_reply_that_comes_after_a_cancel_is_kept_as_evidence_and_leads_to_nothing(run):
    work, queue, entries = prepared(run, Decided)
    runs.stop(run.store, run.uid, "cancelled")
    run.commit(work, queue, entries)
    assert len(run.records(Decided)) == 3
    assert not run.queued("agent")


def test_no_event_is_appended_after_a_cancel(run):
    work, queue, entries = prepared(run, Answered)
    runs.stop(run.store, run.uid, "cancelled")
    assert run.commit(work, queue, entries).outcome == "gone"
    assert not run.events()


def test_calls_reach_the_executor_as_one_entry_when_the_roster_is_whole(run):
    work, queue, entries = prepared(run, Called)
    *early, last = work.messages
    for called in (*early, *early):
        run.commit(Commit([called]), queue)
    assert not run.queued("executor")

    run.commit(Commit([last]), queue, entries)
    (entry,) = run.queued("executor")
    assert len(entry[b"body"].splitlines()) == 3
    assert not run.client.exists(run.keys.gathered)


def test_a_call_from_a_tick_that_has_closed_does_not_count_toward_the_next(run):
    run.serve(*STAGES.values())
    old = run.records(Called)[0]
    work, queue, _ = prepared(run, Called)
    run.commit(Commit([old, *work.messages[1:]]), queue)
    assert not run.queued("executor")
