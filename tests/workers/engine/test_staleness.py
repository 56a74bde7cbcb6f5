"""In free mode a call is stale if something that it depends on has changed since its agent looked."""

import pytest

from tests.simulation.orchard import Orchard
from tests.workers.engine.table import WAIT, Table, pick, remember, say


class DependsOnEverything(Orchard):
    def depends_on(self, state, action, actor_id):
        return None


class TouchesEverything(Orchard):
    def touches(self, state, event, actor_id):
        return None


def result_after(world, *, meanwhile, choice):
    table = Table(world, mode="free")
    slow = table.call("bo", choice)
    table.apply(table.call("ann", meanwhile))
    return table.apply(slow)["bo"]


def test_a_change_to_a_key_that_the_action_depends_on_makes_it_stale():
    assert result_after(Orchard(), meanwhile=pick(0), choice=pick(0)) == "stale_decision"


def test_a_change_to_another_key_does_not():
    assert result_after(Orchard(), meanwhile=pick(0), choice=pick(1)) == "ok"


@pytest.mark.parametrize("world", [DependsOnEverything(), TouchesEverything()])
def test_where_the_world_names_no_keys_any_change_counts(world):
    assert result_after(world, meanwhile=pick(0), choice=pick(1)) == "stale_decision"


@pytest.mark.parametrize("built_in", [WAIT, say("hello"), remember("this")])
def test_built_in_actions_are_never_stale_and_make_nothing_stale(built_in):
    assert result_after(DependsOnEverything(), meanwhile=pick(0), choice=built_in) == "ok"
    assert result_after(DependsOnEverything(), meanwhile=built_in, choice=pick(0)) == "ok"


def test_in_lockstep_the_worlds_rules_settle_a_conflict():
    assert set(Table(DependsOnEverything()).tick(ann=pick(0), bo=pick(1)).values()) == {"ok"}
