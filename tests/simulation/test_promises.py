"""Every promise holds, in every scenario, whatever faults a seed draws.

HORTUS_SEEDS=1000 plays the first thousand seeds of each scenario, and HORTUS_SEEDS=17:18 only seed 17.
"""

import os

import pytest

from tests.simulation.outcome import simulate
from tests.simulation.scenario import scenarios
from tests.support.seeds import sweep

SCENARIOS = scenarios()
SEEDS = range(*map(int, os.environ.get("HORTUS_SEEDS", "35").split(":")))


@pytest.mark.parametrize("seed", SEEDS if "HORTUS_SEEDS" in os.environ else sweep(SEEDS))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_promises_hold_under_faults(scenario, seed):
    simulate(SCENARIOS[scenario], seed)


@pytest.mark.parametrize("seed", SEEDS if "HORTUS_SEEDS" in os.environ else sweep(SEEDS[:12]))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_they_hold_when_work_is_taken_and_committed_in_parts(scenario, seed, monkeypatch):
    """A part has one message or two, and a worker has room for two or three tasks."""
    monkeypatch.setattr("bus.queue.consumer.PART_BYTES", 700 if seed % 2 else 1)
    monkeypatch.setattr("workers.loop.scheduler.MAX_TASK_BYTES", 1000)
    simulate(SCENARIOS[scenario], seed)


@pytest.mark.parametrize("seed", SEEDS if "HORTUS_SEEDS" in os.environ else sweep(SEEDS[:12]))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_they_hold_while_the_run_is_being_sealed(scenario, seed):
    simulate(SCENARIOS[scenario], seed, sealing=True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_with_no_fault_each_reply_is_bought_once_and_only_approvals_are_held(scenario):
    history = simulate(SCENARIOS[scenario], 0, faults=()).history
    assert len(history.replies) == len(dict(history.replies))
    assert all(hold.kind == "approval" for hold in history.holds)


@pytest.mark.parametrize("seed", range(3))
def test_neither_faults_nor_the_number_of_workers_change_the_story(seed):
    calm = simulate(SCENARIOS["conflicts"], seed, faults=(), workers=1)
    rough = simulate(SCENARIOS["conflicts"], seed, workers=3)
    assert rough.simulation.weather.fired
    assert rough.run.digest == calm.run.digest
