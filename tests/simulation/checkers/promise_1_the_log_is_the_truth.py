"""The header, the snapshot and every Observation say only what a fold of the log says."""

from collections import defaultdict

from contracts.encoding import encode
from contracts.records import Observed
from workers.engine.observe import observe
from workers.replay import project


def check(outcome):
    run, observed_at = outcome.run, defaultdict(list)
    for observed in outcome.recorded(Observed).values():
        observed_at[observed.turn.position].append(observed)

    for folded in outcome.prefixes():
        for observed in observed_at.pop(folded.position, ()):
            again = observe(folded, observed.turn.actor_id)
            assert encode(again) == encode(observed.observation), f"{observed.key} is not what the log shows"
    assert not observed_at, "an Observation stands on a position that the log never had"

    ledger = folded.runtime
    assert (folded.position, ledger.tick) == (run.position, run.ticks), "the header is not the log's"
    assert (ledger.decisions, ledger.world_revision) == (run.decisions, run.world_revision)
    restored = project(outcome.store, outcome.uid, outcome.spec, outcome.rules)
    assert (encode(restored.runtime), restored.state) == (encode(ledger), folded.state), "the snapshot is off"
