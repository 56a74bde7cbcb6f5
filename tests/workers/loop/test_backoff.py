"""A policy that is away is asked again, ever more slowly, and then its run is held."""

from itertools import pairwise, repeat
from math import inf

import pytest

from bus import runs
from contracts.errors import ModelTimeout, NetworkFailure
from contracts.records import Attempted
from contracts.spec import Limits
from workers.loop.backoff import FIRST_BACKOFF_S, LONGEST_BACKOFF_S

AWAY = NetworkFailure("unavailable", "Try later.")


def times_of_attempts(run, **options):
    worker, times = run.worker(**options), []
    while run.now < inf:
        asked = len(run.policy.asked)
        run.play(worker)
        times += [run.now] * (len(run.policy.asked) - asked)
        run.now = worker.tasks.next_retry()
    run.now = times[-1]
    return times


def test_the_pause_between_attempts_doubles_up_to_a_limit(start):
    run = start()
    run.policy.errors = iter([AWAY] * 9)
    pauses = [later - earlier for earlier, later in pairwise(times_of_attempts(run))]
    assert pauses == [min(FIRST_BACKOFF_S * 2**step, LONGEST_BACKOFF_S) for step in range(9)]
    assert run.header.status == "finished"


def test_jitter_takes_up_to_half_off_a_pause(start):
    run = start()
    run.policy.errors = iter([AWAY])
    assert times_of_attempts(run, jitter=lambda: 0) == [0, FIRST_BACKOFF_S / 2]


def test_retry_after_is_honoured(start):
    run = start()
    run.policy.errors = iter([NetworkFailure("rate_limited", retry_after_s=30)])
    assert 30 <= times_of_attempts(run)[1] < 31


def test_a_retry_after_that_is_longer_than_the_outage_limit_holds_at_once(start):
    run = start(limits=Limits(outage_s=10))
    run.policy.errors = iter([NetworkFailure("rate_limited", retry_after_s=30)])
    assert times_of_attempts(run) == [0]
    assert run.header.pause_reason == "model"


@pytest.mark.parametrize("error", [AWAY, ModelTimeout("slow")], ids=lambda error: error.error_class)
def test_an_outage_ends_in_a_hold_and_never_in_a_result(start, error):
    run = start(limits=Limits(outage_s=10))
    run.policy.errors = repeat(error)
    assert times_of_attempts(run)[-1] == 10
    (hold,) = run.holds
    assert (run.header.status, hold.kind, hold.error_class) == ("paused", "model", error.error_class)
    assert not run.events()


def test_after_a_hold_the_attempts_are_numbered_on_and_the_run_finishes(start):
    run = start(limits=Limits(outage_s=0.1))
    run.policy.errors = iter([AWAY] * 3)
    times_of_attempts(run)
    run.resume(released=[hold.id for hold in run.holds])
    times_of_attempts(run)
    assert [attempt.number for attempt in run.records(Attempted)] == [1, 2, 3]
    assert run.header.status == "finished"


def test_a_paused_run_is_not_asked_for_again(start):
    run = start()
    run.policy.errors = iter([AWAY])
    run.play(worker := run.worker())
    runs.stop(run.store, run.uid, "paused", "requested")
    run.now += 60
    assert len(run.play(worker).policy.asked) == 1


def test_any_other_exception_holds_the_run_at_once_with_the_users_traceback(start):
    run = start()
    run.policy.errors = iter([KeyError("oops")])
    assert times_of_attempts(run) == [0]
    (hold,) = run.holds
    assert (hold.kind, hold.error_class) == ("dead_letter", "internal_bug")
    assert "in decide" in hold.traceback
