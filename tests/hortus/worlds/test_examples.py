from pathlib import Path

import hortus
from workers.usercode.loader import import_file

EXAMPLES = Path(__file__).parents[3] / "examples"


def payloads(run, kind):
    return [event.payload for event in run.events() if event.kind == kind]


def test_bargain_hunters_profit_and_the_books_balance():
    market = import_file(EXAMPLES / "market.py")
    run = hortus.testing.run(market.spec())
    assert run.status == "finished"
    state, trades = run.state, payloads(run, "TRADED")
    accounts = state.accounts.values()
    assert sum(a.cash for a in accounts) == 20 * 1000 - sum(t["shares"] * t["price"] for t in trades)
    assert all(a.cash >= 0 and a.shares >= 0 for a in accounts)
    assert len(payloads(run, "NEWS_CAME")) == 50
    assert sum(market.Market().reward(state, f"hunter{i}") for i in range(4)) > 0


def test_the_rumour_brings_the_whole_street_to_the_party_in_order():
    town = import_file(EXAMPLES / "town.py")
    run = hortus.testing.run(town.spec())
    assert run.status == "finished"
    assert run.state.whereabouts == dict.fromkeys(town.NAMES, run.state.party)
    arrivals = [(event.actor_id, event.tick) for event in run.events() if event.kind == "ARRIVED"]
    assert arrivals == [(name, 3 * house + 1) for house, name in enumerate(town.NAMES)]


def test_nim_is_played_in_turns_and_the_expert_wins():
    run = hortus.testing.run(import_file(EXAMPLES / "nim.py").spec())
    assert run.status == "finished"
    assert (run.state.winner, run.state.heaps) == ("expert", [0, 0, 0])
    players = [event.actor_id for event in run.events() if event.kind == "TOOK"]
    assert players == ["timid", "expert"] * (run.state.turns // 2)
