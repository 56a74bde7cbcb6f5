"""Batches are large, and cost few round trips."""

from contracts.envelopes import Answered
from tests.conformance.bench import STAGES, Bench


def crowd(size):
    return [f"agent{number}" for number in range(size)]


def test_a_batch_may_have_more_values_than_lua_can_unpack(store):
    """Two values for each record or claim, so 4,100 agents pass the limit of 8,000."""
    run = Bench(store, agents=crowd(4_100), max_ticks=1)
    run.serve(*STAGES.values())
    assert run.header.status == "finished"
    assert len(run.records(Answered)) == run.header.decisions == 4_100


def test_a_tick_of_a_hundred_agents_costs_a_handful_of_round_trips(store):
    def round_trips(ticks):
        run = Bench(store, name=str(ticks), agents=crowd(100), max_ticks=ticks)
        with run.round_trips() as sent:
            run.play()
        assert run.header.decisions == 100 * ticks
        return len(sent)

    assert (round_trips(4) - round_trips(1)) / 3 <= 20
