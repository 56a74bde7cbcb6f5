"""Whatever a commit or a person was told had happened is in the store at the end."""

from contracts.records import Answered
from workers.engine.apply import Draft


def check(outcome):
    history = outcome.history
    lost = {record.key for record in history.acknowledged} - outcome.records.keys()
    assert not lost, f"acknowledged and lost: {sorted(lost)}"

    prefixes = {projection.position for projection in outcome.prefixes()}
    assert prefixes >= set(history.positions), "the log has lost a position that it had"

    answers = outcome.recorded(Answered)
    for key, request_id in history.input_ids:
        assert request_id in answers, f"the input {key} never reached the log"
        before, logged = answers[request_id].events[0], outcome.events_of[request_id][0][1]
        then = next(prefix for prefix in outcome.prefixes() if prefix.runtime.length == before)
        assert Draft(then).admit(outcome.simulation.scenario.inputs[key]) == logged, f"{key} was replaced"
