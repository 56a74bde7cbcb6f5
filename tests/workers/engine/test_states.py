"""A state may be any Python object, and a snapshot never changes it."""

import sqlite3
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from random import Random
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import networkx
import numpy as np
import pydantic
import pytest

import hortus
import hortus.testing
from bus.storage import log
from contracts.value_types import Unsupported
from workers.engine import snapshots
from workers.engine.state_codec import StateCodec

Point = namedtuple("Point", "x y")


class Colour(Enum):
    RED = 1


class Account(pydantic.BaseModel):
    opened: datetime
    extra: Any = None
    _seen: int = 0


@dataclass
class Box:
    inside: Any


class Checked(msgspec.Struct):
    inside: Any
    checks: int = 0

    def __post_init__(self):
        self.checks += 1


def graph(rng):
    made = rng.choice([networkx.Graph, networkx.DiGraph, networkx.MultiGraph])(name="town")
    made.add_weighted_edges_from((rng.randrange(5), rng.randrange(5), rng.random()) for _ in range(6))
    return made


def account(rng, extra):
    made = Account(opened="2030-01-02T03:04:05+02:00", extra=extra)
    made._seen = rng.randrange(9)
    return made


ZONES = UTC, timezone(timedelta(hours=-3)), ZoneInfo("Asia/Kolkata"), None
LEAVES = [
    lambda rng: rng.choice(
        [None, True, 1, 1.0, -0.0, 2**70, "é", b"x", float("inf"), Decimal("1.10"), Colour.RED]
    ),
    lambda rng: {rng.randrange(9), "tea", (1, "a")},
    lambda rng: {frozenset({"a", "b"}), frozenset({"c", str(rng.randrange(9))})},
    lambda rng: Counter(rng.choices("zyx", k=5)),
    lambda rng: np.arange(6, dtype=rng.choice([np.int8, np.float32, np.complex128])).reshape(2, 3).T,
    lambda rng: rng.choice([np.float64, np.float32, np.int64, np.bool_, np.str_])(rng.randrange(9)),
    lambda rng: datetime(2030, 1, 2, 3, 4, 5, rng.randrange(9), tzinfo=rng.choice(ZONES)),
    graph,
]
BRANCHES = [
    lambda rng, inner: [inner(), inner()],
    lambda rng, inner: (inner(),),
    lambda rng, inner: [same := [inner()], same],
    lambda rng, inner: {"z": inner(), "a": inner()},
    lambda rng, inner: {2: inner(), (1, 2): inner()},
    lambda rng, inner: OrderedDict(b=inner()),
    lambda rng, inner: defaultdict(list, b=[inner()]),
    lambda rng, inner: deque([inner()], maxlen=rng.choice([None, 3])),
    lambda rng, inner: rng.choice([Box, Checked])(inner()),
    lambda rng, inner: Point(inner(), 2),
    lambda rng, inner: account(rng, inner()),
]


def anything(rng, depth=3):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(LEAVES)(rng)
    return rng.choice(BRANCHES)(rng, lambda: anything(rng, depth - 1))


def described(value):
    """All that a world could learn of a value, worked out with no help from Hortus."""
    if isinstance(value, set | frozenset):
        parts = sorted(map(described, value))
    elif isinstance(value, np.ndarray):
        parts = value.dtype, value.tolist(), value.flags.writeable
    elif isinstance(value, networkx.Graph):
        parts = value.graph, {node: dict(others) for node, others in value.adj.items()}, dict(value.degree)
    elif isinstance(value, dict):
        parts = getattr(value, "default_factory", None), list(map(described, value.items()))
    elif isinstance(value, list | tuple | deque):
        is_shared = isinstance(value, list) and isinstance(value[0], list) and value[0] is value[-1]
        parts = getattr(value, "maxlen", None), is_shared, list(map(described, value))
    elif isinstance(value, Box | Checked):
        parts = described(value.inside), getattr(value, "checks", None)
    elif isinstance(value, Account):
        parts = value.opened.isoformat(), described(value.extra), value._seen, sorted(value.model_fields_set)
    else:
        parts = value
    return f"{type(value).__name__} {parts!r}"


class Grew(hortus.Event):
    seed: int
    saw: str


class Hoard(hortus.World[dict[str, Any]]):
    """Each event says what the state was, so the digest shows any change to it."""

    events = (Grew,)

    def initial(self, context):
        return {"first": anything(context.rng)}

    def observe(self, state, actor_id):
        return len(state)

    def end_tick(self, state, context):
        return [Grew(context.rng.randrange(10**6), described(state))]

    def evolve(self, state, event, actor_id):
        return state | {f"k{event.seed}": anything(Random(event.seed))}


def play(world, seed=0):
    """Each message wakes the agent for one turn. Each resume has new workers, which start from any snapshot."""
    agents = [hortus.Agent("a", wake="message")]
    run = hortus.testing.run(hortus.RunSpec(world=world, agents=agents, seed=seed), check=False)
    for _ in range(4):
        run.send("a", "Go on")
        run.resume(progress=False)
    assert (run.decisions, run.waiting) == (4, [])
    return run


@pytest.fixture
def often(monkeypatch):
    """Once it is called, each commit takes a snapshot."""
    return lambda: monkeypatch.setattr(snapshots, "events_until_next", lambda size: 1)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("error")
def test_a_run_is_the_same_with_and_without_snapshots_and_resumes(seed, often):
    without = play(Hoard(), seed)
    assert not log.snapshot(without._handle.store, without.uid)
    often()
    run = play(Hoard(), seed)
    assert log.snapshot(run._handle.store, run.uid)
    assert run.digest == without.digest
    assert described(run.state) == described(without.state) == described(run.replay().state)


def test_every_value_comes_back_from_a_snapshot_with_its_types_order_and_sharing():
    states = StateCodec(Any, Hoard)
    for seed in range(300):
        state = anything(Random(seed))
        back = states.load(states.dump(state))
        assert described(back) == described(state), seed
        assert states.fingerprint(back) == states.fingerprint(state) != states.fingerprint([state]), seed


def test_a_state_may_contain_itself():
    states, state = StateCodec(Any, Hoard), Checked([])
    state.inside.append(state)
    back = states.load(states.dump(state))
    assert back.inside[0] is back and back.checks == 1
    assert states.fingerprint(back) == states.fingerprint(state) != ""


class Doubling(list):
    def append(self, item):
        super().append(2 * item)


class Folded(dict):
    def __setitem__(self, key, item):
        super().__setitem__(key.lower(), (key, item))

    def items(self):
        return self.values()


@dataclass
class Priced:
    def __setattr__(self, name, dollars):
        vars(self)[name] = 100 * dollars

    cents = property(lambda self: vars(self)["cents"], lambda self, dollars: setattr(self, "cents", dollars))


def test_a_snapshot_does_not_put_values_through_their_setters_again():
    states, state = StateCodec(tuple[Doubling, Folded, Priced], Hoard), (Doubling(), Folded(), Priced())
    state[0].append(1)
    state[1]["Tea"], state[2].cents = 2, 3
    numbers, names, item = states.load(states.dump(state))
    assert (numbers, names["tea"], item.cents) == ([2], ("Tea", 2), 300)


@dataclass(unsafe_hash=True)
class Friend:
    name: str = ""
    friends: set = field(default_factory=set, compare=False)


def test_objects_that_are_in_each_others_sets_get_no_snapshot_since_their_hashes_would_be_wrong():
    states, ash, elm = StateCodec(list[Friend], Hoard), Friend("ash"), Friend("elm")
    assert states.load(states.dump([{ash, elm}])) == [{ash, elm}]
    ash.friends.add(elm)
    elm.friends.add(ash)
    with pytest.raises(Unsupported, match="Friend that has others of its class"):
        states.dump([ash, elm])


def test_a_snapshot_that_cannot_be_read_is_passed_over_whatever_it_holds():
    run = play(Hoard())
    reader, rng, outcomes = run._handle.reader(), Random(0), set()
    saved = snapshots.save(reader.latest(), "")
    for _ in range(300):
        damaged = bytearray(saved)
        damaged[rng.randrange(len(saved))] = rng.randrange(256)
        outcomes.add(snapshots.restore(bytes(damaged), run.uid, reader.spec, reader.rules, "") is None)
    assert True in outcomes


class Ledger(Hoard):
    def initial(self, context):
        return {"db": sqlite3.connect(":memory:", check_same_thread=False)}

    def end_tick(self, state, context):
        return [Grew(context.tick, "")]


def test_a_state_that_no_snapshot_can_hold_plays_on_and_says_so_once(often):
    often()
    with pytest.warns(UserWarning, match="takes no snapshots.*sqlite3.Connection") as said:
        run = play(Ledger())
    assert [each.category for each in said].count(UserWarning) == 1  # Python warns of the open connections.
    assert len(run.state) == 1 + run.ticks


def test_views_of_one_array_get_no_snapshot_since_it_would_part_them():
    whole = np.zeros(4)
    with pytest.raises(Unsupported, match="share their memory"):
        StateCodec(Any, Hoard).dump([whole, whole[:2]])


class Ranked(hortus.Event):
    scores: dict[str, float]
    best: int


class League(hortus.World[list[str]]):
    events = (Ranked,)

    def initial(self, context):
        return []

    def observe(self, state, actor_id):
        return {"z": np.float32(0.5), "a": np.arange(2)}

    def end_tick(self, state, context):
        return [Ranked({"zoe": np.float64(2), "al": np.int64(1)}, np.argmax([1, 5]))]

    def evolve(self, state, event, actor_id):
        return list(event.scores)

    def metrics(self, state):
        return {"size": np.int32(len(state))}

    def reward(self, state, actor_id):
        return np.float32(1)


def test_dicts_keep_their_order_and_numpy_numbers_are_numbers():
    spec = hortus.RunSpec(world=League(), agents=[hortus.Agent("a")], seed=np.int64(3), max_ticks=np.int64(1))
    run = hortus.testing.run(spec)
    turn, ranked, _ = run.events()
    assert repr(ranked.payload) == "{'best': 1, 'scores': {'zoe': 2.0, 'al': 1.0}}"
    assert repr(run.trace(turn.request_id).observation.view) == "{'z': 0.5, 'a': [0, 1]}"
    assert (run.state, next(run.table("metrics"))["value"]) == (["zoe", "al"], 2)
