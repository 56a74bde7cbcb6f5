import datetime
import functools
import itertools
import logging
import os
import random
import time
import uuid
from time import time as imported_time

import numpy
import pytest

import hortus
from hortus.testing import NotDeterministic
from hortus.worlds.garden import Garden
from tests.hortus.testing.tally import ADD, Add, Added, State, Tally, spec


def complaint(world, **options):
    with pytest.raises(NotDeterministic) as raised:
        hortus.testing.run(spec(world, **options))
    return str(raised.value)


def counter():
    return itertools.count().__next__


SOURCES = {
    "time": (time.time, "clock"),
    "whole seconds": (lambda: int(imported_time()), "clock"),
    "today": (lambda: datetime.date.today(), "clock"),
    "year": (lambda: datetime.datetime.now().year, "clock"),
    "stopwatch": (lambda: int(time.monotonic() / 1000), "clock"),
    "random": (lambda: random.random(), "random source"),
    "rare chance": (lambda: random.random() < 1e-9, "random source"),
    "unseeded": (lambda: random.Random().random() < 1e-9, "random source"),
    "numpy": (lambda: numpy.random.rand() < 1e-9, "random source"),
    "numpy unseeded": (lambda: numpy.random.default_rng().random(), "random source"),
    "uuid": (lambda: uuid.uuid4(), "random source"),
    "urandom": (lambda: os.urandom(8), "random source"),
    "counter": (counter(), "counter"),
}


@pytest.mark.parametrize("method", ["initial", "observe", "act", "evolve", "end_tick"])
@pytest.mark.parametrize("source", SOURCES)
def test_an_impure_method_is_named_with_its_cause(method, source):
    draw, cause = SOURCES[source]

    def note(here):
        return str(draw()) if here == method else ""

    class Spoilt(Tally):
        def initial(self, context):
            return State(notes=[note("initial")])

        def observe(self, state, actor_id):
            return note("observe")

        def act(self, state, action, context):
            return [Added(1, note("act"))]

        def end_tick(self, state, context):
            return [Added(0, note("end_tick"))]

        def evolve(self, state, event, actor_id):
            state.notes.append(note("evolve"))
            return state

    said = complaint(Spoilt())
    assert f"{__file__}, line {getattr(Spoilt, method).__code__.co_firstlineno}: Spoilt.{method} " in said
    assert cause in said.partition("Likely cause:")[2]
    assert {"initial": "before its first event", "end_tick": "event 2 "}.get(method, "event 1 ") in said


def test_the_first_faulty_event_and_the_guilty_line_are_named():
    class Late(Tally):
        def act(self, state, action, context):
            return [Added(random.randrange(9) if context.tick >= 2 else 1)]

    said = complaint(Late(), ticks=5)
    assert "at event 5 (tick 2, actor a0, ADDED)" in said
    assert f"See randrange() at {__file__}, line {Late.act.__code__.co_firstlineno + 1}." in said
    assert "Remedy: Draw from context.rng" in said


def test_a_counter_that_comes_round_again_is_found():
    count = counter()

    class Alternating(Tally):
        def act(self, state, action, context):
            return [Added(count() % 2)]

    assert "counter" in complaint(Alternating(), ticks=4)


HOOKS = ["observe", "act", "end_tick", "done", "active", "metrics", "reward", "draw", "depends_on", "touches"]


@pytest.mark.parametrize("method", HOOKS)
def test_a_method_that_changes_the_state_is_named(method):
    def meddle(self, state, *rest):
        state.notes.append("here")
        return getattr(Tally, method)(self, state, *rest)

    world = type("Meddling", (Tally,), {method: meddle, "__qualname__": "<locals>.Meddling"})()
    mode = "free" if method in ("depends_on", "touches") else "lockstep"
    assert f"Meddling.{method} changed the state" in complaint(world, mode=mode)


def test_a_value_of_another_type_than_declared_survives_a_snapshot():
    class Halving(Tally):
        def evolve(self, state, event, actor_id):
            state.total = 0.5 if state.total == 2 else state.total + 1
            return state

    assert hortus.testing.run(spec(Halving())).state.total % 1 == 0.5


def test_a_list_in_two_fields_survives_a_snapshot():
    class Sharing(Tally):
        def evolve(self, state, event, actor_id):
            if not state.notes:
                state.spare = state.notes
            state.notes.append("x")
            return state

    state = hortus.testing.run(spec(Sharing())).state
    assert state.spare is state.notes


def test_a_state_that_shares_a_list_with_its_module_does_not_survive_a_snapshot():
    empty = []

    class Comparing(Tally):
        def evolve(self, state, event, actor_id):
            state.total += 1 + (state.spare is empty)
            state.spare = empty
            return state

    assert "behaves differently after a snapshot" in complaint(Comparing())


@pytest.mark.slow
@pytest.mark.parametrize("method", ["act", "evolve"])
def test_one_fault_late_in_a_run_with_a_large_state_is_placed_exactly(method):
    """Such a state is checked only at intervals."""

    class Large(Tally):
        def initial(self, context):
            return State(notes=["x" * 100] * 2000)

        def act(self, state, action, context):
            if method == "act" and state.total == 333:
                state.spare.append("meddled")
            return [Added(1)]

        def evolve(self, state, event, actor_id):
            if method == "evolve" and state.total == 333:
                state.spare.append(str(time.time()))
            return super().evolve(state, event, actor_id)

    said = complaint(Large(), agents=100, ticks=5)
    assert "event 337 " in said
    assert f"Large.{method} " in said


def test_the_audit_asks_no_more_often_than_the_run_grows():
    calls = []

    class Counted(Tally):
        def act(self, state, action, context):
            calls.append(context.tick)
            return [Added(1)]

    run = hortus.testing.run(spec(Counted(), ticks=None, wake="message"))
    for _ in range(20):
        run.send("a0", "Go on")
        run.resume(progress=False)
    assert run.state.total == 20
    assert len(calls) <= 3 * 20


def test_what_a_resume_plays_is_audited_too():
    class Moody(Tally):
        def act(self, state, action, context):
            return [Added(random.randrange(9) if action.amount == 13 else action.amount)]

    run = hortus.testing.run(spec(Moody(), ticks=None, wake="message"))
    run.inject(Add(2))
    run.resume(progress=False)
    run.inject(Add(13))
    with pytest.raises(NotDeterministic, match=r"event 3 \(tick 1, actor outside"):
        run.resume(progress=False)


def test_the_audit_can_be_turned_off():
    class Dicey(Tally):
        def act(self, state, action, context):
            return [Added(random.randrange(9))]

    assert hortus.testing.run(spec(Dicey()), check=False).status == "finished"


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_world_may_print_log_cache_and_roll_its_own_dice(mode, capsys, caplog):
    square = functools.cache(lambda number: number**2)

    class Chatty(Tally):
        def act(self, state, action, context):
            began = time.perf_counter()
            print("acting at", datetime.datetime.now())
            logging.warning("took %f", time.perf_counter() - began)
            own_dice = numpy.random.default_rng(context.rng.getrandbits(32))
            yield from super().act(state, action, context)
            yield Added(square(context.rng.randrange(9)) + int(own_dice.integers(3)))

        def depends_on(self, state, action, actor_id):
            return []

    script = [ADD, hortus.Decision(action="add", arguments={"amount": -1}), hortus.Decision(action="add")]
    run = hortus.testing.run(spec(Chatty(), agents=2, script=script, mode=mode))
    asked = sum(row["code"] in (None, "negative", "stale_decision") for row in run.table("decisions"))
    assert run.status == "finished"
    assert 0 < capsys.readouterr().out.count("acting") == len(caplog.records) <= asked


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_the_garden_passes(mode):
    agents = [hortus.Agent(f"a{i}", policy=["fake://", "random://"][i % 2]) for i in range(10)]
    run = hortus.testing.run(hortus.RunSpec(world=Garden(), agents=agents, max_ticks=30, mode=mode))
    assert run.status == "finished"


def test_the_clocks_are_put_back():
    began, stopwatch = time.time(), time.monotonic
    hortus.testing.run(spec(Tally()))
    assert time.monotonic is stopwatch
    assert time.time() - began < 86_400


def test_a_held_run_explains_itself():
    class Broken(Tally):
        def act(self, state, action, context):
            return [Added(1 // (2 - state.total))]

        def evolve(self, state, event, actor_id):
            return State(state.total + 1)

    with pytest.warns(UserWarning, match=r"(?s)ZeroDivisionError.*Traceback.*2 - state.total"):
        run = hortus.testing.run(spec(Broken()))
    assert (run.status, run.ticks) == ("paused", 2)
    assert [hold.kind for hold in run.waiting] == ["dead_letter"]
