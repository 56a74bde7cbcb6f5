"""Who acts, in what order, and what is refused."""

from collections import Counter
from itertools import permutations

import pytest

from contracts.errors import InvalidInput
from contracts.records import Input
from tests.simulation.orchard import NAMES, Orchard, pickers
from tests.workers.engine.table import WAIT, Table, pick, remember, say


class OneAtATime(Orchard):
    def active(self, state, context):
        return [context.agents[context.tick % len(context.agents)]]


class WhileRipe(Orchard):
    def active(self, state, context):
        return context.agents if state.ripe[0] else context.agents[:1]


class Careless(Orchard):
    def active(self, state, context):
        return ["nobody"]


def test_a_tick_waits_for_its_whole_roster():
    table = Table()
    assert table.apply(table.call("ann", WAIT), table.call("bo", WAIT)) == {}
    assert table.projection.runtime.length == 0


def test_the_order_in_which_calls_arrive_does_not_matter():
    def position(order):
        table = Table()
        table.apply(*(table.call(name, pick(0)) for name in order))
        return table.projection.position

    assert len(set(map(position, permutations(NAMES)))) == 1


def test_no_seat_is_favoured_in_a_conflict():
    wins = Counter()
    for seed in range(90):
        results = Table(seed=seed).tick(**dict.fromkeys(NAMES, pick(0)))
        assert sorted(results.values()) == ["bare", "bare", "ok"]
        wins.update(name for name in NAMES if results[name] == "ok")
    assert all(wins[name] >= 18 for name in NAMES)


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_calls_that_were_answered_are_not_applied_again(mode):
    table = Table(mode=mode)
    calls = [table.call(name, WAIT) for name in NAMES]
    assert len(table.apply(*calls, *calls)) == 3
    assert table.apply(*calls) == {}


@pytest.mark.parametrize(
    ("choice", "code"),
    [
        (("fly", {}), "unknown_action"),
        (("pick", {"tree": "tall"}), "invalid_arguments"),
        (say("hello", to="nobody"), "unknown_recipient"),
        (remember("this"), "not_permitted"),
    ],
)
def test_a_bad_call_is_a_rejection_that_the_agent_sees(choice, code):
    table = Table(agents=pickers(memory=0))
    table.tick(ann=choice)
    result = table.see("ann").last_result
    assert (result.status, result.code) == ("rejected", code)


def test_only_active_agents_owe_a_turn():
    table = Table(OneAtATime())
    assert [list(table.tick()) for _ in range(4)] == [["ann"], ["bo"], ["cy"], ["ann"]]


def test_in_free_mode_a_call_is_refused_if_its_agent_is_no_longer_active():
    table = Table(WhileRipe(), mode="free")
    late = table.call("bo", pick(1))
    table.apply(table.call("ann", pick(0)))
    assert table.apply(late) == {"bo": "not_active"}


def test_an_active_agent_that_does_not_exist_is_the_worlds_mistake():
    with pytest.raises(InvalidInput, match=r"Careless\.active gave \['nobody'\]"):
        Table(Careless()).tick()


def test_a_sleeper_owes_a_turn_only_while_it_has_mail():
    table = Table(agents=pickers(wake="message"))
    assert table.projection.is_asleep
    table.apply(
        inputs=[Input(actor_id="outside", action="send_message", arguments={"to": "bo", "text": "up"})]
    )
    assert list(table.tick(bo=say("you too", to="cy"))) == ["bo"]
    assert list(table.tick()) == ["cy"]
    assert table.projection.is_asleep
