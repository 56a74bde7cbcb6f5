"""Who has an entry in hand, and when another may take it."""

from bus.commit_plan import Commit
from bus.queue.consumer import Consumer, TakeRequest
from contracts.records import Answered, Decided
from contracts.spec import Limits
from tests.bus.conformance.bench import LEASE_MS, STAGES, Bench


def ids(entries):
    return [entry.id for entry in entries]


def test_a_live_workers_entries_are_its_own(run):
    assert run.take("agent")
    assert not run.take("agent", run.consumer())


def test_a_worker_gets_its_entries_again_only_if_it_does_not_have_them_in_hand(run):
    taken = run.take("agent")
    assert not run.take("agent", in_hand=[entry.id for entry in taken])
    assert run.take("agent", in_hand=()) == taken


def test_entries_pass_on_when_a_lease_expires_and_count_the_deaths(run):
    holder = run.me
    (first,) = run.take("agent", holder)
    for deaths in (1, 2, 3):
        run.expire(holder)
        holder = run.consumer()
        (entry,) = run.take("agent", holder)
        assert (entry.id, entry.body, entry.deaths) == (first.id, first.body, deaths)


def test_an_expired_lease_stands_for_a_worker_that_has_just_found_the_server_again(run):
    run.take("agent")
    run.expire(run.me)
    assert not run.take("agent", run.consumer(), expiry_counts=False)


def test_a_take_that_waits_out_an_outage_lets_expired_leases_stand(run):
    run.take("agent")
    run.expire(run.me)
    with run.outage():
        assert not run.take("agent", run.consumer())


def test_a_sweep_that_waits_out_an_outage_lets_expired_leases_stand(run):
    run.take(run.bring_to(Decided))
    run.expire(run.me)
    worker = run.worker(run.consumer())
    run.now += 2 * LEASE_MS / 1000
    with run.outage(lasting_s=60):
        while worker.step():
            pass
    assert not worker.tasks


def test_a_take_whose_reply_is_lost_brings_no_more_than_was_asked_for(run):
    queue = run.bring_to(Decided)
    with run.outage(loses_reply=True):
        (taken,) = run.me.take([TakeRequest(run.uid, queue, 1)])
    assert (len(taken.entries), taken.more) == (1, True)


def test_a_released_lease_passes_on_at_once(run):
    taken = run.take("agent")
    run.me.release(run.uid)
    assert ids(run.take("agent", run.consumer(), expiry_counts=False)) == ids(taken)


def test_renewing_saves_an_expired_lease_that_nobody_has_taken(run):
    run.take("agent")
    run.expire(run.me)
    run.me.renew([run.uid])
    assert not run.take("agent", run.consumer())


def test_renewing_does_not_win_back_what_another_has_taken(run):
    (entry, *_) = run.take(run.bring_to(Decided))
    run.expire(run.me)
    successor = run.consumer()
    run.take("model", successor)
    run.me.renew([run.uid])
    assert not run.client.hexists(run.keys.leases, run.me.name)
    assert not run.me.has_claim(run.uid, entry)
    assert successor.has_claim(run.uid, entry)


def test_a_copy_of_a_claimed_call_is_thrown_away(run):
    copies = run.queued(run.bring_to(Decided))
    run.take("model")
    run.enqueue("model", *copies)
    assert not run.take("model", run.consumer())
    assert run.queued("model") == copies


def test_a_call_and_its_copy_are_not_handed_out_together(run):
    run.enqueue("model", *run.queued(run.bring_to(Decided)))
    assert len(run.take("model")) == 3


def test_a_copy_of_a_settled_call_comes_with_its_result(run):
    copies = run.queued(run.bring_to(Decided))
    run.serve("model")
    run.enqueue("model", *copies)
    assert [bool(entry.result_page) for entry in run.take("model")] == [True] * 3


def test_a_claim_outlives_its_queue(run):
    copies = run.queued(run.bring_to(Decided))
    run.take("model")
    run.client.delete(run.stream("model"))
    run.enqueue("model", *copies)
    assert not run.take("model", run.consumer())


def test_one_executor_holds_the_world_until_its_lease_ends(run):
    run.serve(*STAGES.values())
    run.bring_to(Answered)
    other = run.consumer()
    assert not run.take("executor", other)
    run.expire(run.me)
    assert run.take("executor", other)


def test_concurrency_is_counted_across_workers(store):
    run = Bench(store, limits=Limits(concurrency=2))
    first, _ = run.take(run.bring_to(Decided))
    assert not run.take("model", other := run.consumer())
    run.commit(Commit(), "model", [first])
    assert len(run.take("model", other)) == 1


def test_a_worker_of_another_pool_gets_nothing(run):
    assert not run.take("agent", Consumer(run.store, "stranger", "elsewhere"))
