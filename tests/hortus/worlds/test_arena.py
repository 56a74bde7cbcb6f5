import pytest

import hortus
from hortus.recipes import ArenaConfig
from hortus.worlds.arena import Arena
from hortus.worlds.garden import Drink, Gardener, GardenState, Move


def by_one_pond():
    return GardenState(["@~@"], {"a": Gardener(0, 0), "b": Gardener(2, 0)})


def do(world, state, actor_id, action=None):
    context = hortus.Context(("a", "b"), actor_id, 0, "seed")
    for event in world.act(state, action, context) if action else world.end_tick(state, context):
        world.evolve(state, event, actor_id)


@pytest.mark.parametrize(("regrowth", "afterwards"), [(0, "@_@"), (1, "@~@")])
def test_the_first_to_drink_empties_the_pond_until_it_grows_back(regrowth, afterwards):
    world, state = Arena(regrowth=regrowth), by_one_pond()
    do(world, state, "a", Drink())
    for action, code in ((Drink(), "no_water"), (Move(-1, 0), "dry_pond")):
        with pytest.raises(hortus.Rejected) as rejection:
            do(world, state, "b", action)
        assert rejection.value.code == code
    do(world, state, "world")
    assert state.rows == [afterwards]
    assert world.reward(state, "a") > world.reward(state, "b")


def test_a_rivals_drink_makes_ones_own_stale():
    world, state = Arena(), by_one_pond()
    _, drained = world.act(state, Drink(), hortus.Context((), "a", 0, ""))
    assert set(world.touches(state, drained, "a")) & set(world.depends_on(state, Drink(), "b"))


def test_it_passes_the_audit():
    run = hortus.testing.run(ArenaConfig(max_ticks=12, water=0.1, regrowth=0.5).run_spec())
    assert {"DRAINED", "REFILLED"} <= {event.kind for event in run.events()}
