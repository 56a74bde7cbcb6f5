"""A simulation that cannot fail proves nothing: its faults must strike, and its checkers must notice."""

import re
from hashlib import sha1

import pytest
from redis import ResponseError

from bus.connection import scripts
from contracts.encoding import encode
from tests.simulation import faults
from tests.simulation.outcome import CHECKERS, simulate
from tests.simulation.scenario import scenarios

SCENARIOS = scenarios()
ALL_FAULTS = {
    **dict.fromkeys(faults.FAULTS, "snapshots"),
    **{fault: name for name, scenario in SCENARIOS.items() for fault in scenario.faults},
}


def promise(number):
    return [check for name, check in CHECKERS.items() if name.startswith(f"promise_{number}")]


@pytest.fixture
def cut_from_lua(monkeypatch):
    """Make the first condition after a comment in a script false."""

    def cut(script, comment):
        def cut_script(name, **options):
            _, source = whole_script(name, **options)
            if name == script:
                before, found, after = source.partition(comment)
                assert found, f"{script}.lua no longer says {comment!r}"
                source = before + found + re.sub(r"\bif .+? then", "if false then", after, count=1)
            return sha1(source.encode()).hexdigest(), source

        whole_script = scripts._script
        monkeypatch.setattr(scripts, "_script", cut_script)

    return cut


@pytest.mark.parametrize("fault", ALL_FAULTS, ids=lambda fault: fault.__name__)
def test_each_fault_fires(fault):
    outcomes = (simulate(SCENARIOS[ALL_FAULTS[fault]], seed, faults=[fault]) for seed in range(20))
    assert any(outcome.simulation.weather.fired[fault.__name__] for outcome in outcomes)


def test_each_promise_has_a_checker():
    assert all(promise(number) for number in range(1, 8))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_seed_plays_out_the_same_way_each_time(scenario):
    first, second = (simulate(SCENARIOS[scenario], 1) for _ in range(2))
    assert first.history.diary == second.history.diary
    assert encode(first.evidence) == encode(second.evidence)


def test_a_failure_names_its_seed():
    def never_satisfied(outcome):
        raise AssertionError

    with pytest.raises(AssertionError, match="HORTUS_SEEDS=7:8"):
        simulate(SCENARIOS["conflicts"], 7, checkers=[never_satisfied])


def test_without_the_dedupe_a_stage_is_recorded_twice(cut_from_lua):
    cut_from_lua("commit", "-- The dedupe.")
    with pytest.raises(AssertionError, match="recorded twice"):
        for seed in range(50):
            simulate(SCENARIOS["talk"], seed, faults=[faults.repeat], checkers=promise(2))


def test_without_the_position_check_a_tick_is_appended_to_a_log_that_has_moved_on(cut_from_lua):
    cut_from_lua("commit", "-- The position check.")
    with pytest.raises(ResponseError, match="equal or smaller"):
        for seed in range(50):
            simulate(SCENARIOS["empty_ticks"], seed, faults=[faults.expired_lease, faults.lost_reply])


def test_without_the_claim_a_reply_is_bought_twice(cut_from_lua):
    cut_from_lua("take", "-- The claim:")
    with pytest.raises(AssertionError, match=r"bought \d times|recorded reply"):
        for seed in range(50):
            simulate(SCENARIOS["conflicts"], seed, faults=[faults.needless_resume], checkers=promise(3))
