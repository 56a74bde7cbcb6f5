"""A projection is a fold of the log, however it was come by."""

from random import Random

import pytest
from msgspec.structs import replace

from contracts.encoding import encode
from tests.simulation.orchard import NAMES, pick_or_talk
from tests.workers.engine.table import Table, pick
from workers.engine import snapshots
from workers.engine.observe import observe
from workers.engine.projection import Diverged, Projection


def all_that_shows(projection):
    return encode([projection.runtime, projection.state, *(observe(projection, name) for name in NAMES)])


def play(table, rng, ticks):
    for _ in range(ticks):
        table.tick(**{name: pick_or_talk(None, rng) for name in NAMES})
    return table


@pytest.mark.parametrize("mode", ["lockstep", "free"])
@pytest.mark.parametrize("seed", range(10))
def test_a_snapshot_that_catches_up_equals_a_fold_and_the_writers_own_projection(mode, seed):
    rng = Random(seed)
    table = play(Table(mode=mode, seed=seed), rng, rng.randrange(60))
    saved, pages_then = snapshots.save(table.projection, "code"), len(table.pages)
    play(table, rng, rng.randrange(20))

    restored = snapshots.restore(saved, table.uid, table.spec, table.rules, "code")
    for page in table.pages[pages_then:]:
        restored.fold_page(page)
    assert all_that_shows(restored) == all_that_shows(table.refolded()) == all_that_shows(table.projection)


def test_a_snapshot_that_other_code_made_or_that_is_torn_is_not_used():
    table = Table()
    saved = snapshots.save(table.projection, "code")
    assert snapshots.restore(saved, table.uid, table.spec, table.rules, "other code") is None
    assert snapshots.restore(saved[:-3], table.uid, table.spec, table.rules, "code") is None


def test_the_digest_depends_on_the_seed_and_not_on_the_uid():
    def digest(**options):
        return play(Table(**options), Random(0), 5).projection.position.digest

    assert digest(uid="one") == digest(uid="another") != digest(seed=1)


def test_only_the_worlds_own_events_raise_its_revision():
    table = Table()
    table.tick(ann=pick(0), bo=pick(0))
    ledger = table.projection.runtime
    assert (ledger.length, ledger.world_revision, ledger.tick, ledger.decisions) == (5, 2, 1, 3)


def test_a_page_that_does_not_continue_the_projection_is_refused():
    table = play(Table(), Random(0), 2)
    with pytest.raises(Diverged):
        Projection(table.uid, table.spec, table.rules).fold_page(table.pages[1])


def test_a_page_whose_events_were_altered_is_refused():
    table = Table()
    table.tick()
    events = table.pages[0].events
    events[0] = replace(events[0], tick=9)
    with pytest.raises(Diverged):
        table.refolded()
