"""Each message is shown once, or counted as left out."""

from random import Random

import pytest
from msgspec.structs import replace

from contracts.spec import Agent
from tests.simulation.orchard import NAMES, pickers
from tests.workers.engine.table import WAIT, Table, say
from workers.engine.agent_state import MESSAGES_SHOWN

CROWD = [f"agent{number}" for number in range(MESSAGES_SHOWN + 10)]


def texts(observation):
    return [message.text for message in observation.messages]


def test_a_message_reaches_its_recipient_alone_and_once():
    table = Table()
    table.tick(ann=say("psst", to="bo"))
    assert [texts(table.see(name)) for name in NAMES] == [[], ["psst"], []]
    table.tick()
    assert texts(table.see("bo")) == []


def test_a_broadcast_reaches_all_but_its_sender():
    table = Table()
    table.tick(ann=say("hello"))
    assert [texts(table.see(name)) for name in NAMES] == [[], ["hello"], ["hello"]]
    assert table.see("ann").omitted.messages == 0


def test_what_does_not_fit_is_counted_and_a_direct_message_is_not_crowded_out():
    table = Table(agents=[Agent(id=name) for name in CROWD])
    reader, friend = CROWD[:2]
    table.tick(**dict.fromkeys(CROWD, say("noise")) | {friend: say("for you", to=reader)})
    seen = table.see(reader)
    assert "for you" in texts(seen)
    assert (len(seen.messages), seen.omitted.messages) == (MESSAGES_SHOWN, len(CROWD) - 1 - MESSAGES_SHOWN)


@pytest.mark.parametrize("to", ["bo", "all"])
def test_mail_that_comes_while_an_agent_thinks_waits_for_its_next_turn(to):
    table = Table(mode="free")
    thinking = table.call("bo", WAIT)
    table.apply(table.call("ann", say("meanwhile", to=to)))
    table.apply(thinking)
    assert texts(table.see("bo")) == ["meanwhile"]


@pytest.mark.parametrize("seed", range(10))
def test_at_any_pace_every_message_is_shown_or_counted_exactly_once(seed):
    rng, table = Random(seed), Table(mode="free")
    sent, accounted, thinking = dict.fromkeys(NAMES, 0), dict.fromkeys(NAMES, 0), {}

    def look(name):
        seen = table.see(name)
        accounted[name] += len(seen.messages) + seen.omitted.messages

    for name in rng.choices(NAMES, weights=[30, 10, 1], k=600):
        if name in thinking:
            called = thinking.pop(name)
            table.apply(called)
            to = called.call.arguments["to"]
            for reader in set(NAMES) - {name} if to == "all" else [to]:
                sent[reader] += 1
        else:
            look(name)
            thinking[name] = table.call(name, say("news", to=rng.choice([*NAMES, "all"])))
    for name, called in thinking.items():
        table.apply(replace(table.call(name, WAIT), turn=called.turn))
    for name in NAMES:
        look(name)
    assert accounted == sent


def test_an_agent_sees_its_latest_events_and_how_many_came_before():
    table = Table(agents=pickers(history=2))
    for _ in range(5):
        table.tick()
    seen = table.see("ann")
    assert ([event.tick for event in seen.recent], seen.omitted.recent) == ([3, 4], 3)
