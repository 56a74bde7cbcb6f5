"""A call into a world has a deadline. The timer's looks are given by hand here, so no time need pass."""

import signal
import sys
from contextlib import suppress
from functools import partial

import pytest

from contracts.spec import Limits
from tests.simulation.orchard import Orchard
from workers.usercode.deadline import Overdue, deadline

LIMITS = Limits(world_timeout_s=1_000)


def let_a_quarter_of_the_deadline_pass():
    signal.raise_signal(signal.SIGALRM)


class Hanging(Orchard):
    def act(self, state, action, context):
        for _ in range(100):
            with suppress(Exception):
                let_a_quarter_of_the_deadline_pass()
        return []


class Slow(Orchard):
    def act(self, state, action, context):
        for _ in range(3):
            let_a_quarter_of_the_deadline_pass()
        return []


def test_a_call_that_hangs_holds_its_run_and_shows_where_even_if_it_swallows_exceptions(start):
    run = start(world=Hanging(), limits=LIMITS).play()
    (hold,) = run.holds
    assert run.header.status == "paused"
    assert "Hanging.act took more than 1000 s" in hold.message
    assert "let_a_quarter_of_the_deadline_pass()" in hold.traceback


def retry(function):
    for _ in range(100):
        try:
            function()
        except BaseException:
            continue
    return "gave up"


@pytest.mark.parametrize("depth", [1, 3])
def test_no_retry_loop_can_swallow_the_deadline(depth):
    hang, outcomes, hooks = let_a_quarter_of_the_deadline_pass, [], (sys.gettrace(), sys.getprofile())
    for _ in range(depth):
        hang = partial(retry, hang)
    with pytest.raises(Overdue, match="retry took more than"), deadline(1_000):
        outcomes.append(hang())
    assert outcomes == []
    assert (sys.gettrace(), sys.getprofile()) == hooks


def test_a_call_that_swallows_the_deadline_and_returns_does_not_count():
    """What it returns would depend on the speed of the machine."""

    def falls_back():
        with suppress(BaseException):
            while True:
                let_a_quarter_of_the_deadline_pass()

    with pytest.raises(Overdue), deadline(1_000):
        falls_back()


def test_the_deadline_is_for_each_call_and_not_for_the_batch(start):
    run = start(world=Slow(), limits=LIMITS, agents=["ann", "bo", "cy"]).play()
    assert run.header.status == "finished"


def test_whoever_had_the_alarm_before_gets_it_back():
    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(KeyError), deadline(1_000):
        raise KeyError
    assert signal.getsignal(signal.SIGALRM) is handler
