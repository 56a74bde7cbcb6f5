"""An agent's state and notes, from turn to turn and through forks."""

import asyncio
import dataclasses
import datetime
import threading
from collections import Counter, deque

import numpy as np
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hortus
from contracts.encoding import encode
from tests.workers.model.turns.lake import (
    MODEL,
    Catch,
    Heard,
    harvest,
    only_hold,
    play,
    reasons,
    resumed,
    steps,
)
from workers.model.kept_state import KeptState


async def counter(observation, turn: hortus.Turn):
    turn.state.setdefault("heard", []).append(await turn.ask(MODEL, f"Tick {observation.tick}"))
    return harvest(1000 if observation.tick == 1 else 1, " ".join(turn.state["heard"]))


def echo(request):
    return f"{request.actor_id}.{request.tick}"


def test_each_agent_has_its_own_state_even_if_its_action_is_refused():
    run = play(counter, echo, agents=2, ticks=3)
    assert sorted(reasons(run)[-2:]) == ["a0.0 a0.1 a0.2", "a1.0 a1.1 a1.2"]


def test_a_fork_has_the_state_and_the_steps_of_its_kept_ticks():
    heard = Heard()
    fork = play(counter, heard.reply, ticks=3).fork(2, progress=False)
    assert reasons(fork)[-1] == "reply 1 reply 2 reply 4"
    assert steps(fork, "output") == ["reply 1", "reply 2", "reply 4"]


def test_a_turn_that_is_stopped_changes_the_state_only_once():
    async def policy(observation, turn: hortus.Turn):
        turn.state["turns"] = turn.state.get("turns", 0) + 1
        turn.remember("I was here.")
        await turn.ask(MODEL, "One")
        await turn.ask(MODEL, "Two")
        return harvest(1, f"{turn.state} {len(await turn.recall('here'))}")

    run = resumed(play(policy, "Yes.", ticks=2, limits=hortus.Limits(tokens=1)), limits=hortus.Limits())
    assert reasons(run) == ["{'turns': 1} 1", "{'turns': 2} 2"]


@dataclasses.dataclass
class Plan:
    steps: tuple


class Belief(pydantic.BaseModel):
    trust: float


VALUES = {
    "set": {3, 1, 2},
    "tuple": (1, "a"),
    "by number": {1: "one"},
    "counter": Counter("aab"),
    "deque": deque([1], maxlen=3),
    "array": np.arange(3.0),
    "when": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
    "classes": [Plan((1,)), Belief(trust=0.5), Catch(2)],
    "infinite": float("inf"),
    "bytes": b"\xff",
    "like ours": {"$hortus": "x"},
    "like a password": {"site": "https://example.com", "email": "bob@example.com"},
    "like a password too": ("http://localhost:8000", "bob@example.com"),
}


def test_everyday_values_come_back_with_their_types():
    async def policy(observation, turn: hortus.Turn):
        if not observation.tick:
            turn.state.update(VALUES)
        return harvest(1, repr(turn.state))

    assert reasons(play(policy, ticks=3)) == [repr(VALUES)] * 3


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (threading.Lock, "lock"),
        (lambda: print, "Keep only data"),
        (lambda: "x" * (2 << 20), "the limit is"),
        (lambda: "sk-0123456789abcdefghijklmnop", "a key or a password"),
        (lambda: "My key:\nsk-0123456789abcdefghijklmnop", "a key or a password"),
        (lambda: Plan(("sk-" + "a" * 48,)), "a key or a password"),
    ],
)
def test_what_cannot_be_kept_is_refused_with_its_key(make, words):
    async def policy(observation, turn: hortus.Turn):
        turn.state |= {"fine": 1, "trouble": make()}
        return harvest()

    hold = only_hold(play(policy))
    assert hold.code == "invalid_state" and "turn.state['trouble']" in hold.message and words in hold.message


def test_a_list_that_grows_adds_only_its_new_items_to_the_log():
    async def policy(observation, turn: hortus.Turn):
        turn.state.setdefault("chat", []).append("x" * 500)
        return harvest()

    assert max(len(row["payload"]) for row in play(policy, ticks=6).table("events")) < 600


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), JSON), max_size=4))
def test_any_series_of_states_comes_back_from_its_changes(states):
    stored = {}
    for state in states:
        kept = KeptState(encode(stored), {})
        kept.values = state
        if change := kept.change():
            change.apply(stored)
        assert repr(KeptState(encode(stored), {}).values) == repr(state)


NOTES = ["The lake froze in winter", "Bread costs two coins", "The mayor likes bread"]


@pytest.mark.parametrize("model", [None, MODEL])
def test_notes_use_no_turn_and_are_recalled_best_first(model):
    async def policy(observation, turn: hortus.Turn):
        if not observation.tick:
            for note in NOTES:
                turn.remember(note)
        return harvest(1, " | ".join(await turn.recall("bread costs", k=2, model=model)))

    run = play(policy, "Unused", ticks=2)
    assert (run.state.fish, reasons(run)) == (98, [f"{NOTES[1]} | {NOTES[2]}"] * 2)


def test_each_note_is_embedded_once_also_in_a_fork():
    async def policy(observation, turn: hortus.Turn):
        turn.remember(f"Note {observation.tick}")
        await asyncio.gather(*(turn.recall("query", model=MODEL) for _ in range(2)))
        return harvest()

    run = play(policy, "Unused", ticks=3)
    assert steps(run, "input") == ['["query","Note 0"]', '["Note 1"]', '["Note 2"]']
    assert steps(run.fork(2, progress=False), "input") == steps(run, "input")


def test_embed_gives_a_vector_for_each_text():
    async def policy(observation, turn: hortus.Turn):
        one, two, same = await turn.embed(MODEL, ["fish", "bread", "fish"])
        assert one == same != two and await turn.embed(MODEL, []) == []
        return harvest()

    run = play(policy, "Unused")
    assert (run.status, steps(run, "kind")) == ("finished", ["embed"]) and run.tokens


def test_calls_side_by_side_pay_once_for_a_text_that_they_share():
    async def policy(observation, turn: hortus.Turn):
        await asyncio.gather(*(turn.embed(MODEL, ["fish", other]) for other in ("bread", "salt", "bread")))
        return harvest()

    assert steps(play(policy, "Unused"), "input") == ['["fish","bread"]', '["salt"]']
