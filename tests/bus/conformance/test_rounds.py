"""Runs share round trips, and nothing else."""

import asyncio

import pytest
from msgspec.structs import replace

from bus.commit import commit_each
from bus.queue.consumer import TakeRequest
from bus.queue.notifications import Notification
from bus.storage import headers
from contracts.encoding import decode
from contracts.errors import InvalidInput
from contracts.log import Position
from contracts.records import MESSAGES, Answered, Called, Decided
from tests.bus.conformance.bench import Bench
from tests.simulation.orchard import Orchard
from workers.loop.served_run import ServedRun


class Broken(Orchard):
    def act(self, state, action, context):
        raise ZeroDivisionError


def submission(run, stage):
    queue = run.bring_to(stage)
    entries = run.take(queue)
    return (run.uid, run.work_for(queue, entries).answering(queue, entries))


def shared_worker(benches):
    by_spec = {bench.pinned.spec.seed: bench.pinned for bench in benches}
    return benches[0].worker(load=lambda spec, code: by_spec[spec.seed].load(spec, code))


def play_together(benches):
    worker = shared_worker(benches)
    with asyncio.Runner() as runner:
        while any(bench.client.hget(bench.keys.run, "status") == b"running" for bench in benches):
            worker.notify(None)
            while worker.step():
                while worker.runner.jobs:
                    runner.get_loop().run_until_complete(worker.runner.jobs.pop(0)())


def test_many_runs_take_and_commit_in_one_round_trip_each(store):
    first, *others = benches = [Bench(store, name=str(number)) for number in range(5)]
    with first.round_trips() as sent:
        taken = first.me.take([TakeRequest(bench.uid, "agent", 10) for bench in benches])
    assert (len(sent), [each.header.name for each in taken]) == (1, list("01234"))

    work = [
        (bench.uid, bench.work_for("agent", each.entries).answering("agent", each.entries))
        for bench, each in zip(benches, taken, strict=True)
    ]
    with first.round_trips() as sent:
        receipts = commit_each(store, work)
    assert (len(sent), [len(receipt.recorded) for receipt in receipts]) == (1, [3] * 5)
    assert all(len(bench.queued("model")) == 3 for bench in others)


def test_each_commit_of_a_round_meets_its_own_fate(store):
    fresh, repeated, moved, gone, damaged = benches = [Bench(store, name=name) for name in "abcde"]
    stages = Decided, Decided, Answered, Called, Called
    work = list(map(submission, benches, stages))
    commit_each(store, [work[1], work[2], work[4]])
    store.client.delete(*gone.keys)
    store.client.xdel(damaged.keys.evidence, store.client.xrevrange(damaged.keys.evidence)[0][0])

    receipts = commit_each(store, work)

    assert [receipt.outcome for receipt in receipts] == ["ok", "ok", "moved", "gone", "damaged"]
    assert [(len(each.recorded), len(each.repeated)) for each in receipts[:2]] == [(3, 0), (0, 3)]
    assert (len(fresh.records(Decided)), len(repeated.records(Decided)), moved.header.ticks) == (3, 3, 1)


def test_a_server_that_has_forgotten_the_script_is_taught_it_again(store):
    work = [submission(Bench(store, name=name), Decided) for name in "ab"]
    store.client.script_flush()
    assert [len(receipt.recorded) for receipt in commit_each(store, work)] == [3, 3]


def test_a_broken_world_holds_only_its_own_run_and_the_others_play_as_if_alone(store):
    alone = [Bench(store, name=f"alone {seed}", seed=seed).play().header.digest for seed in range(6)]
    benches = [Bench(store, name=str(seed), seed=seed) for seed in range(6)]
    broken = Bench(store, name="broken", seed=6, world=Broken())

    play_together([*benches[:3], broken, *benches[3:]])

    assert [bench.header.digest for bench in benches] == alone
    assert (broken.header.status, [hold.kind for hold in broken.holds]) == ("paused", ["dead_letter"])


def test_a_run_of_a_newer_hortus_is_paused_and_listed_and_the_others_go_on(store):
    newer, *others = benches = [Bench(store, name=str(seed), seed=seed) for seed in range(3)]
    store.client.hset(newer.keys.run, mapping={"schema_version": 3, "ticks": "no longer a number"})

    play_together(benches)

    assert [bench.header.status for bench in others] == ["finished"] * 2
    assert store.client.hmget(newer.keys.run, "status", "pause_reason") == [b"paused", b"schema_too_new"]
    assert (headers.read(store, newer.uid).name, newer.records()) == ("0", [])
    with pytest.raises(InvalidInput, match="Upgrade Hortus"):
        headers.require(store, newer.uid)


def test_the_calls_of_a_round_begin_before_any_of_its_worlds_is_asked(store):
    begun = []

    class Watching(Orchard):
        def observe(self, state, actor_id):
            begun.append(len(worker.tasks))
            return super().observe(state, actor_id)

    observing, deciding = benches = [
        Bench(store, name=str(seed), seed=seed, world=Watching()) for seed in range(2)
    ]
    worker = shared_worker(benches)
    deciding.bring_to(Decided)
    begun.clear()
    worker._serve([(observing.uid, "agent"), (deciding.uid, "model")])
    assert begun == [3, 3, 3]


def test_a_run_whose_first_results_are_lost_fails_rather_than_hangs(run):
    queue = run.bring_to(Called)
    copies = run.queued(queue)
    run.serve(queue)
    run.client.xdel(run.keys.evidence, run.client.xrevrange(run.keys.evidence)[0][0])
    run.enqueue(queue, *copies)
    worker = run.worker()
    worker.notify(Notification(run.uid, queue))
    worker.step()
    assert run.header.status == "failed"
    assert "has lost some of its evidence" in run.header.failure


def test_a_wake_spares_the_reading_of_its_page_and_cannot_lead_off_the_log(run):
    served, misled = (ServedRun(run.store, run.header, run.pinned.load) for _ in range(2))
    start = served.projection().position
    misled.projection()
    run.serve(run.bring_to(Answered))
    (wake,) = (decode(fields[b"body"], MESSAGES) for fields in run.queued("agent"))
    served.header = misled.header = run.header

    with run.round_trips() as sent:
        assert (served.projection([wake.page]).position, sent) == (wake.position, [])
    forged = replace(wake.page, start=start, end=Position(99, "f" * 64))
    assert misled.projection([forged]).state == served.projection().state
