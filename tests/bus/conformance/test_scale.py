"""Batches are large, and cost few round trips."""

import pytest

from contracts.records import Answered
from tests.bus.conformance.bench import Bench


def crowd(size):
    return [f"agent{number}" for number in range(size)]


@pytest.mark.slow
def test_a_batch_may_have_more_values_than_lua_can_unpack(store, monkeypatch):
    """Two values for each record or claim, so 4,100 agents pass the limit of 8,000."""
    monkeypatch.setattr("bus.queue.consumer.PART_BYTES", 1 << 30)
    run = Bench(store, agents=crowd(4_100), max_ticks=1)
    while run.queued("agent"):  # So many are observed in parts, but they are all decided in one batch.
        run.serve("agent")
    assert len(run.queued("model")) == 4_100
    run.serve("model", "agent", "executor")
    assert run.header.status == "finished"
    assert len(run.records(Answered)) == run.header.decisions == 4_100


@pytest.mark.parametrize("agents", [1, 100, 300])
def test_a_tick_costs_at_most_ten_round_trips(store, agents):
    """The manual promises that. The difference of two runs leaves out the cost of starting and ending."""

    def round_trips(ticks):
        run = Bench(store, name=str(ticks), agents=crowd(agents), max_ticks=ticks)
        with run.round_trips() as sent:
            run.play_by_notifications()
        assert run.header.decisions == agents * ticks
        return len(sent)

    assert (round_trips(4) - round_trips(1)) / 3 <= 10
