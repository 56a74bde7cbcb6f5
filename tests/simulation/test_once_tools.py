"""The faults that bear on a `once` tool, more densely than among all the others."""

import pytest

from tests.simulation import faults
from tests.simulation.outcome import simulate
from tests.simulation.scenario import scenarios
from tests.simulation.tools import check_effects
from tests.support.seeds import sweep
from workers.executor import tools

SCENARIO = scenarios()["tools"]
FAULTS = [faults.crash, faults.expired_lease]


@pytest.mark.parametrize("seed", sweep(range(25)))
def test_a_once_tool_runs_again_only_on_a_persons_word(seed):
    simulate(SCENARIO, seed, faults=FAULTS)


def test_without_its_intent_a_once_tool_is_caught_running_twice(monkeypatch):
    def only_approvals(errand, terms):
        return whole(errand, terms) if terms.approval else None

    whole = tools._what_comes_first
    monkeypatch.setattr(tools, "_what_comes_first", only_approvals)
    with pytest.raises(AssertionError, match=r"took effect \d times"):
        for seed in range(50):
            simulate(SCENARIO, seed, faults=FAULTS, checkers=[check_effects])
