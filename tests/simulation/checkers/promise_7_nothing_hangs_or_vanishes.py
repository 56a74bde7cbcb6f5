"""Once the faults stop the run settles, with every request answered, and holds only where they are due."""

from contracts.records import Answered, Observed


def check(outcome):
    run, simulation = outcome.run, outcome.simulation
    explained = {*simulation.scenario.holds, *(["worker_died"] if simulation.weather.fired["crash"] else [])}
    for hold in outcome.history.holds:
        assert hold.code in explained, f"held for no good reason: {hold.message}\n{hold.traceback}"

    assert simulation.has_settled, f"the run hangs: {run}"
    assert run.status == "finished" or run.is_asleep, f"the run is {run.status}. {run.failure}"

    *_, folded = outcome.prefixes()
    assert not folded.due(), f"the run came to rest while {folded.due()} owed a turn"
    if outcome.spec.mode == "lockstep":  # The end of a free run cuts short the turns that are under way.
        unanswered = outcome.recorded(Observed).keys() - outcome.recorded(Answered).keys()
        assert not unanswered, f"vanished: {sorted(unanswered)}"
