"""One request, one effect: at every stage a repeat gets the first result."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from bus.commit_plan import Commit
from bus.storage.specs import read_spec
from contracts.records import MESSAGES, Answered, Called, Decided
from tests.bus.conformance.bench import STAGES
from workers.engine.calls import call_for


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("first_is_served", ["before the repeat", "with the repeat"])
def test_a_message_delivered_again_has_one_effect(run, stage, first_is_served):
    queue = run.bring_to(stage)
    copies = run.queued(queue)
    if first_is_served == "before the repeat":
        run.serve(queue)
    run.enqueue(queue, *copies, *copies)

    assert run.play().header.status == "finished"
    assert len(run.policy.asked) == run.header.decisions == 6
    assert len(run.records()) == len({record.key for record in run.records()}) == 6 * len(STAGES)


@pytest.mark.parametrize("stage", STAGES)
def test_of_two_workers_that_commit_one_request_at_once_only_one_records(run, stage):
    queue = run.bring_to(stage)
    entries = run.take(queue)
    works, together = [run.work_for(queue, entries) for _ in range(2)], threading.Barrier(2)

    def commit(work):
        together.wait()
        return run.commit(work, queue, entries)

    with ThreadPoolExecutor(2) as threads:
        receipts = list(threads.map(commit, works))

    assert sorted(len(receipt.recorded) for receipt in receipts) == [0, 3]
    assert len(run.records(stage)) == 3
    assert len(run.play().records(Answered)) == run.header.decisions == 6


def test_a_second_reply_is_replaced_by_the_first_on_its_way(run):
    entries = run.take(run.bring_to(Decided))
    first, second = (run.work_for("model", entries) for _ in range(2))
    run.commit(first, "model", entries)
    receipt = run.commit(second, "model", entries)

    assert first.messages != second.messages
    assert list(receipt.repeated) == run.records(Decided) == first.messages
    sent = [line for entry in run.queued("agent") for line in entry[b"body"].splitlines()]
    assert list(map(MESSAGES.decode, sent)) == first.messages * 2


@pytest.mark.parametrize("first_has_its_calls", [True, False])
def test_a_call_is_committed_with_its_decision_only_if_that_is_the_first(run, first_has_its_calls):
    """Otherwise the world could act on a reply that the trace does not show."""
    entries = run.take(run.bring_to(Decided))
    first, second = (run.work_for("model", entries) for _ in range(2))
    spec = read_spec(run.store, run.header.uid, 0)
    for work in (first, second) if first_has_its_calls else (second,):
        work.derived = {each.key: [call_for(each, spec)] for each in work.messages}
    run.commit(first, "model", entries)
    assert len(run.queued("agent")) == (not first_has_its_calls)
    assert list(run.commit(second, "model", entries).recorded) == []

    run.serve("agent")
    assert [each.call for each in run.records(Called)] == [
        call_for(each, spec).call for each in first.messages
    ]
    assert run.play().header.decisions == 6


@pytest.mark.parametrize("stage", [Decided, Called])
def test_a_first_result_that_is_rolled_back_while_a_worker_has_it_is_not_passed_on(run, stage):
    """The next stage would otherwise act on a record that the evidence no longer has."""
    queue = run.bring_to(stage)
    entries = run.take(queue)
    first, second = (run.work_for(queue, entries) for _ in range(2))
    replica = {key: run.client.dump(key) for key in run.client.scan_iter()}
    run.commit(first, queue, entries)
    answers, send = [], run.store.scripts

    def fail_over_before_the_second_try(*request):
        assert len(answers) < 3, f"The commit does not end: {answers}"
        if len(answers) == 1:  # The worker was told of the repeat, and has read the first results.
            run.client.flushall()
            for key, value in replica.items():
                run.client.restore(key, 0, value)
        replies = send(*request)
        answers.extend(reply[0] for reply in replies)
        return replies

    with patch.object(run.store, "scripts", fail_over_before_the_second_try):
        receipt = run.commit(second, queue, entries)

    assert (receipt.outcome, list(receipt.repeated)) == ("ok", [])
    assert list(receipt.recorded) == run.records(stage) == second.messages
    assert answers == [b"repeat", b"forgotten", b"ok"]
    assert run.play().header.status == "finished"
    assert len(run.records()) == len({record.key for record in run.records()}) == 6 * len(STAGES)


def test_a_repeat_does_not_keep_the_new_work_of_its_batch_from_being_recorded(run):
    entries = run.take(run.bring_to(Decided))
    first, second = (run.work_for("model", entries).messages for _ in range(2))
    run.commit(Commit(first[:1]), "model")
    receipt = run.commit(Commit(second), "model", entries)
    assert (list(receipt.repeated), list(receipt.recorded)) == (first[:1], second[1:])


def test_within_one_batch_the_first_of_two_results_stands(run):
    entries = run.take(run.bring_to(Decided))
    first, second = (run.work_for("model", entries).messages for _ in range(2))
    run.commit(Commit([*first, *second]), "model", entries)
    assert run.records(Decided) == first
