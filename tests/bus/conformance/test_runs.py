"""A name is only a label, and a removed run is gone."""

import pytest

from bus import runs
from bus.queue import members, pools
from bus.resume import mark_running
from bus.storage import catalogue, headers
from contracts.errors import InvalidInput
from contracts.records import Decided
from tests.bus.conformance.bench import POOL, QUEUES, Bench


@pytest.mark.parametrize(
    "name", ["a.b", "{a}", "}{", "two words", "jardín 庭", "*", "a:b", "../up", "x" * 200]
)
def test_any_printable_name_works(store, name):
    run = Bench(store, name=name, max_ticks=1).play()
    assert catalogue.names(store) == {name: run.uid}
    assert (run.header.name, run.header.status) == (name, "finished")


def test_a_name_in_use_is_refused_and_nothing_is_stored(run):
    before = set(run.client.keys())
    with pytest.raises(InvalidInput, match="A run named bench exists"):
        Bench(run.store)
    assert set(run.client.keys()) == before


def test_a_reused_name_repeats_no_request(run):
    run.play()
    runs.remove(run.store, "bench", run.uid)
    again = Bench(run.store).play()
    assert len(again.policy.asked) == 6
    assert not set(again.policy.asked) & set(run.policy.asked)


def test_nothing_is_left_of_a_finished_run_that_is_removed(run):
    runs.remove(run.store, "bench", run.play().uid)
    assert not run.client.keys()


def test_a_worker_that_was_busy_with_a_removed_run_brings_nothing_back(run):
    entries = run.take(run.bring_to(Decided))
    work, seen = run.work_for("model", entries), run.header
    runs.remove(run.store, "bench", run.uid)

    assert run.commit(work, "model", entries).outcome == "gone"
    run.me.renew([run.uid])
    assert not any(run.take(queue) for queue in QUEUES)
    run.me.release(run.uid)
    runs.stop(run.store, run.uid, "paused")
    assert not mark_running(run.store, seen, POOL)
    pools.remove_run_if_idle(run.store, run.uid, POOL)
    assert not run.client.keys()


def test_a_temporary_run_that_is_made_during_a_sweep_is_not_taken_for_abandoned(run, monkeypatch):
    abandoned, made = runs.create_temporary(run.store, run.pinned.spec, "a dead owner"), []

    def nobody_until_just_afterwards(store):
        made.append(runs.create_temporary(store, run.pinned.spec, "a new owner"))
        return []

    monkeypatch.setattr(members, "alive", nobody_until_just_afterwards)
    runs.remove_abandoned(run.store)
    assert headers.read(run.store, abandoned.uid) is None
    assert headers.read(run.store, made[0].uid) == made[0]
