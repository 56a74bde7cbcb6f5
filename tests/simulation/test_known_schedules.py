"""Schedules that are too narrow to leave to chance, played by hand."""

from dataclasses import replace

import msgspec
import pytest

from contracts.records import Called, Decided, Observed
from tests.simulation import faults
from tests.simulation.outcome import CHECKERS, Outcome
from tests.simulation.scenario import scenarios
from tests.simulation.simulator import simulated

SCENARIOS = scenarios()


def calm(scenario):
    return simulated(scenario, seed=0, faults=(), workers=1)


def has_work(simulation, queue):
    return simulation.store.client.xlen(simulation.stream(queue)) > 0


def roll_back_after_taking(simulation, role):
    """The failover comes just as the worker of that role has been handed its next entries."""

    def moment(process, moment):
        stream = simulation.stream(role)
        groups = client.xinfo_groups(stream) if client.exists(stream) else ()
        if process.role == role and any(group["pending"] for group in groups):
            del simulation.moment
            faults.rollback(simulation, process)

    client = simulation.store.client
    simulation.moment = moment


def play_on_and_check(simulation):
    simulation.play()
    outcome = Outcome(simulation)
    for check in CHECKERS.values():
        check(outcome)
    return outcome


@pytest.mark.parametrize("role", ["model", "agent", "executor"])
def test_work_from_before_a_failover_leaves_no_gap_in_the_evidence(role):
    """The worker holds a message whose record the store has forgotten, on a position that it still has."""
    stage = {"model": Observed, "agent": Decided, "executor": Called}[role]
    with calm(SCENARIOS["talk"]) as simulation:
        simulation.copy_to_replica()
        simulation.play(until=lambda: Outcome(simulation).recorded(stage))
        roll_back_after_taking(simulation, role)
        play_on_and_check(simulation)
        assert simulation.history.rollbacks == 1


@pytest.mark.parametrize("operations_later", range(8))
def test_input_that_a_failover_forgot_neither_fails_the_run_nor_hides_the_next(operations_later):
    with calm(SCENARIOS["outside_input"]) as simulation:
        simulation.play(until=lambda: simulation.header().is_asleep)
        simulation.copy_to_replica()
        simulation.person.send("third")
        countdown = iter(range(operations_later, -1, -1))

        def moment(process, moment):
            if process.role == "executor" and moment == "after" and next(countdown, None) == 0:
                faults.rollback(simulation, process)

        simulation.moment = moment
        play_on_and_check(simulation)


@pytest.mark.slow
@pytest.mark.parametrize("queue", ["model", "agent", "executor"])
def test_an_agent_whose_message_was_deleted_acts_again_while_the_others_go_on(queue):
    """In free mode the others never let the queues fall quiet, so quiet cannot be the only sign of a loss."""
    free = SCENARIOS["free"]
    endless = replace(free, spec=msgspec.structs.replace(free.spec, max_ticks=None), inputs={})
    with calm(endless) as simulation:
        client = simulation.store.client

        def is_the_moment():
            others = any(has_work(simulation, other) for other in simulation.queues if other != queue)
            stream = simulation.stream(queue)
            if not (simulation.header().decisions > 3 and others and has_work(simulation, queue)):
                return False
            return not any(group["pending"] for group in client.xinfo_groups(stream))

        simulation.play(until=is_the_moment)
        client.delete(simulation.stream(queue))
        lost_at = simulation.header()
        simulation.play(until=lambda: simulation.header().ticks > lost_at.ticks + 10)

        latest = [event for _, event in Outcome(simulation).events[lost_at.length :] if event.observed][-20:]
        assert {event.actor_id for event in latest} == set(simulation.spec.agents)
