"""A message takes the blame for workers' deaths only if they go on dying when it is tried alone."""

from itertools import repeat

import pytest

from tests.simulation.orchard import Orchard
from tests.simulation.process import Crash
from workers.loop.quarantine import DEATHS_ALONE, DEATHS_BEFORE_SUSPICION


@pytest.fixture
def deaths(monkeypatch):
    """Each True that is put here kills the worker that next applies a call."""
    fates = []

    def act(self, state, action, context):
        if fates and fates.pop():
            raise Crash
        return []

    monkeypatch.setattr(Orchard, "act", act)
    return fates


def workers_spent(run):
    for spent in range(20):
        consumer = run.consumer()
        try:
            run.play(run.worker(consumer))
        except Crash:
            consumer.release(run.uid)
        else:
            return spent
    raise AssertionError("Workers never stop dying.")


def test_a_message_that_keeps_killing_workers_is_held_with_its_bytes(start, deaths):
    deaths += repeat(True, 20)
    run = start()
    assert workers_spent(run) == DEATHS_BEFORE_SUSPICION + DEATHS_ALONE
    (hold,) = run.holds
    assert (run.header.status, hold.code) == ("paused", "worker_died")
    assert run.policy.asked[0].encode() in hold.letter
    assert not run.events()


def test_a_message_that_was_only_unlucky_is_not_blamed(start, deaths):
    deaths += repeat(True, DEATHS_BEFORE_SUSPICION + DEATHS_ALONE - 1)
    run = start()
    workers_spent(run)
    assert (run.header.status, run.holds) == ("finished", [])


def test_once_the_cause_is_mended_the_run_goes_on_with_the_reply_that_it_had(start, deaths):
    deaths += repeat(True, 20)
    workers_spent(run := start())
    deaths.clear()
    run.resume(released=[hold.id for hold in run.holds])
    assert workers_spent(run) == 0
    assert (run.header.status, len(run.policy.asked)) == ("finished", 1)
