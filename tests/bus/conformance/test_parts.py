"""However wide a tick is, it is taken and committed in parts of bounded size."""

import asyncio

import pytest

from bus.commit_plan import Commit
from bus.queue.notifications import Notification
from contracts.encoding import encode
from contracts.messages import Decision
from contracts.records import Continue, Decided, Observed
from tests.bus.conformance.bench import Bench
from tests.simulation.orchard import Orchard

AGENTS = [f"agent{number}" for number in range(20)]
VIEW_BYTES = 10_000
IN_A_PART, IN_HAND = 3, 6


class Wide(Orchard):
    def observe(self, state, actor_id):
        return "x" * VIEW_BYTES


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("bus.queue.consumer.PART_BYTES", IN_A_PART * VIEW_BYTES)
    monkeypatch.setattr("workers.loop.scheduler.MAX_TASK_BYTES", IN_HAND * VIEW_BYTES)


@pytest.fixture
def backlog(store, small_parts):
    """A run with every agent's Observation on the model queue, as only free mode allows."""
    run = Bench(store, agents=AGENTS, world=Wide(), mode="free")
    while run.queued("agent"):
        run.serve("agent")
    return run


def ids(entries):
    return [entry.id for entry in entries]


def work_until_idle(run, worker, *queues):
    for queue in queues:
        worker.notify(Notification(run.uid, queue))
        while worker.step():
            pass


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_no_commit_has_more_than_a_part_of_the_observations(store, small_parts, mode):
    run, sizes = Bench(store, agents=AGENTS, world=Wide(), mode=mode), []

    def report(header, receipt, holds):
        sizes.append(sum(isinstance(record, Observed) for record in receipt.recorded))

    run.play(run.worker(report=report))
    assert run.header.status == "finished"
    assert max(sizes) == IN_A_PART
    assert len(run.policy.asked) == len(set(run.policy.asked)) == 2 * len(AGENTS)


def test_parts_change_no_digest_and_need_no_sweep(store, request):
    async def decide(observation):
        return Decision(action="pick", arguments={"tree": observation.seed % 2})

    def digest(name):
        run = Bench(store, name=name, agents=AGENTS, world=Wide())
        run.policy.decide = decide
        assert run.play_by_notifications().header.status == "finished"
        return run.header.digest

    whole = digest("whole")
    request.getfixturevalue("small_parts")
    assert digest("parts") == whole


def test_a_lockstep_tick_is_observed_no_faster_than_its_calls_begin(store, small_parts):
    run = Bench(store, agents=AGENTS, world=Wide())
    worker = run.worker()
    work_until_idle(run, worker, *["agent", "model"] * len(AGENTS))
    assert len(worker.tasks) == IN_HAND
    assert len(run.queued("model")) == IN_HAND + IN_A_PART
    assert run.play(worker).header.status == "finished"


def test_a_run_with_wide_views_leaves_room_for_the_tasks_of_another(store, backlog):
    other, worker = Bench(store, name="other"), backlog.worker()
    other.serve("agent")
    work_until_idle(backlog, worker, "model")
    work_until_idle(other, worker, "model")
    assert len(worker.tasks) == IN_HAND + 3


def test_a_take_returns_one_part(backlog):
    assert len(backlog.take("model")) == IN_A_PART


def test_lost_entries_come_again_in_parts_and_without_those_in_hand(backlog):
    taken = []
    for _ in range(4):
        taken += backlog.take("model", in_hand=ids(taken))
    assert ids(backlog.take("model", in_hand=ids(taken[:7]))) == ids(taken[7:10])


def test_a_dead_workers_entries_are_reclaimed_in_parts(backlog):
    taken, reclaimed, heir = [], [], backlog.consumer()
    for _ in range(3):
        taken += backlog.take("model", in_hand=ids(taken))
    backlog.expire(backlog.me)
    for _ in range(3):
        reclaimed += (part := backlog.take("model", heir, in_hand=ids(reclaimed)))
        assert [entry.deaths for entry in part] == [1] * IN_A_PART
    assert ids(reclaimed) == ids(taken)


def test_long_replies_that_come_together_are_committed_in_parts(store, small_parts):
    async def decide(observation):
        return Decision(action="pick", arguments={"tree": 0, "why": "x" * VIEW_BYTES})

    run, sizes = Bench(store, agents=AGENTS), []
    run.policy.decide = decide

    def report(header, receipt, holds):
        sizes.append(sum(isinstance(record, Decided) for record in receipt.recorded))

    worker = run.worker(report=report)
    work_until_idle(run, worker, "agent", "model")
    for job in worker.runner.jobs:
        asyncio.run(job())
    worker.step()
    assert (max(sizes), sum(sizes)) == (IN_A_PART, len(AGENTS))


def test_parked_turns_that_go_on_together_are_sent_in_parts(backlog):
    turns = [record.turn.request_id for record in backlog.records(Observed)]
    while entries := backlog.take("model"):
        backlog.commit(Commit(), "model", entries)
    backlog.enqueue("agent", {"body": encode(Continue(turns=(*turns, "unknown")))})
    backlog.serve("agent")
    assert len(backlog.queued("model")) == IN_A_PART
    while backlog.queued("agent"):
        backlog.serve("agent")
    assert sorted(entry[b"request"].decode() for entry in backlog.queued("model")) == sorted(turns)
