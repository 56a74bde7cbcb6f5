"""The engine alone, given the same replies, results and inputs with no bus or fault, reaches the same digest."""

from collections import defaultdict

from bus import inputs
from contracts import ids
from contracts.records import Called, Returned
from workers.engine.tick import advance


def check(outcome):
    if outcome.spec.mode != "lockstep":
        return
    run, calls, inputs_at = (
        outcome.run,
        outcome.recorded(Called) | outcome.recorded(Returned),
        defaultdict(list),
    )
    for number, given in enumerate(inputs.read(outcome.store, outcome.uid, after=0, until=run.inputs), 1):
        for _, event in outcome.events_of.get(ids.input_id(outcome.uid, number), [])[:1]:
            inputs_at[min(event.tick, run.ticks - 1)].append(given)

    calm = outcome.new_projection()
    for tick in range(run.ticks):
        owed = [calm.request_id(actor_id) for actor_id in calm.due()]
        assert calls.keys() >= set(owed), f"tick {tick} closed without all of {owed}"
        advance(calm, [calls[request_id] for request_id in owed], iter(inputs_at[tick]))
    assert calm.position == run.position, "the faults changed the story"
