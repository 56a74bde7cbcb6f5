import hashlib
import heapq
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contracts.messages import ToolSchema
from contracts.world import action_name, event_kind
from hortus import Context, InvalidInput, Observation, Rejected
from hortus.policies import FakeModel, RandomModel
from hortus.worlds.garden import THIRSTY_AT, Drink, Garden, Gardener, GardenState, Move, TimePassed

ACTIONS = {action_name(action): action for action in Garden.actions}
TOOLS = tuple(ToolSchema(name, "", msgspec.json.schema(action)) for name, action in ACTIONS.items())


def start(garden, agents=4, seed=0):
    return garden.initial(Context(tuple(f"a{i}" for i in range(agents)), "world", 0, str(seed)))


def drawn(*rows):
    """A state from a picture in which each letter is an agent."""
    agents = {c: Gardener(x, y) for y, row in enumerate(rows) for x, c in enumerate(row) if c.isalpha()}
    return GardenState(["".join("@" if c.isalpha() else c for c in row) for row in rows], agents)


def do(state, actor_id, action):
    events = Garden().act(state, action, Context((), actor_id, 0, ""))
    for event in events:
        Garden().evolve(state, event, actor_id)
    return events


def refusal(state, actor_id, action):
    try:
        do(state, actor_id, action)
    except Rejected as rejected:
        return rejected.code
    return None


def pass_time(state, ticks=1):
    for _ in range(ticks):
        for event in Garden().end_tick(state, Context((), "world", 0, "")):
            Garden().evolve(state, event, "world")


def choose(policy, state, actor_id, turn, rng):
    seen = Observation(
        request_id="r",
        actor_id=actor_id,
        tick=state.time,
        world_revision=0,
        view=Garden().observe(state, actor_id),
        turn=turn,
        seed=rng.getrandbits(32),
        tools=TOOLS,
    )
    try:
        policy.decide(seen).send(None)
    except StopIteration as done:
        decision = done.value
    return Move(0, 0) if decision.action == "wait" else ACTIONS[decision.action](**decision.arguments)


def play(policy, *, seed, agents=4, ticks=100):
    state, rng = start(Garden(), agents, seed), Random(seed)
    for tick in range(ticks):
        for actor_id, action in [(a, choose(policy, state, a, tick, rng)) for a in state.agents]:
            refusal(state, actor_id, action)
        pass_time(state)
    return state


def test_a_seed_gives_this_map_for_ever():
    """Logs are folded over the map. If this fails, the rules have changed and old logs are lost."""
    assert Garden.rules_version == 1
    assert Garden().draw(start(Garden())).splitlines() == [
        "##########################",
        "#.......................##",
        "#....~......######.@..##.#",
        "#.......####......####...#",
        "#....~.................~.#",
        "#....~.#.~@..~...........#",
        "#......#.~.........~.....#",
        "#......#.................#",
        "#......#...............@.#",
        "#......#..##...........#.#",
        "#.@.......##.......####..#",
        "#.........####.#.##......#",
        "#...................######",
        "##########################",
    ]
    large = msgspec.json.encode(start(Garden(walls=0.4, water=0.1), agents=300, seed=7))
    assert hashlib.sha256(large).hexdigest()[:16] == "4f05dfe92e38f3f0"


def test_the_log_keeps_its_names():
    assert list(ACTIONS) == ["move", "drink"]
    assert [event_kind(event) for event in Garden.events] == ["MOVE_OK", "DRANK", "TIME_PASSED"]


def test_each_seed_has_its_own_map():
    assert len({Garden().draw(start(Garden(), seed=seed)) for seed in range(20)}) == 20


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.integers(2, 20), st.integers(2, 20), st.floats(0, 0.4), st.floats(0.001, 0.19), st.integers())
def test_all_ground_is_connected_and_touches_water(width, height, walls, water, seed):
    state = start(Garden(width, height, walls, water), agents=1, seed=seed)
    reached, beside = [(state.agents["a0"].x, state.agents["a0"].y)], set()
    for x, y in reached:
        for cell in [(x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]:
            beside.add(state.at(*cell))
            if state.at(*cell) == "." and cell not in reached:
                reached.append(cell)
    assert "~" in beside
    assert len(reached) == "".join(state.rows).count(".") + 1


def test_the_map_grows_with_the_agents():
    for garden, size in [(Garden(), (24, 12)), (Garden(width=36), (36, 8)), (Garden(height=6), (48, 6))]:
        rows = start(garden, agents=4).rows
        assert (len(rows[0]), len(rows)) == size
    state = start(Garden(), agents=10_000)
    assert len({(agent.x, agent.y) for agent in state.agents.values()}) == 10_000


def test_a_garden_can_be_filled_to_the_last_cell():
    assert "." not in "".join(start(Garden(3, 3, walls=0), agents=8).rows)
    with pytest.raises(InvalidInput, match=r"room for 8 agents, not 9\. Raise width"):
        start(Garden(3, 3, walls=0), agents=9)


@pytest.mark.parametrize(
    "config",
    [
        {"width": -3},
        {"height": 0},
        {"width": 10**9},
        {"width": "7"},
        {"width": 4000, "height": 4000},
        {"sight": 0},
        {"walls": 0.9},
        {"walls": -0.1},
        {"walls": float("nan")},
        {"water": 0},
        {"water": "lots"},
    ],
)
def test_bad_config_is_refused_by_name(config):
    with pytest.raises(InvalidInput, match=next(iter(config))):
        start(Garden(**config))


def test_an_agent_sees_a_square_with_walls_beyond_the_map():
    state = drawn("a.b.", ".~.#")
    assert Garden(sight=2).observe(state, "a") == {
        "x": 0,
        "y": 0,
        "thirst": THIRSTY_AT,
        "thirsty": True,
        "map": ["#####", "#####", "##@.o", "##.~.", "#####"],
    }
    assert Garden(sight=2).observe(state, "b")["map"] == ["#####", "#####", "o.@.#", ".~.##", "#####"]
    assert len(msgspec.json.encode(Garden().observe(state, "a"))) < 150


@pytest.mark.parametrize(
    ("dx", "dy", "code"),
    [(1, 0, "wall"), (-1, 0, "wall"), (0, -1, "wall"), (0, 1, "water"), (1, 1, "occupied"), (0, 0, None)],
)
def test_only_free_ground_can_be_entered(dx, dy, code):
    state = drawn("a#", "~b")
    assert refusal(state, "a", Move(dx, dy)) == code
    assert state == drawn("a#", "~b")


def test_the_first_to_a_cell_takes_it_and_frees_its_own():
    state = drawn("a.b", "c..")
    assert refusal(state, "a", Move(1, 0)) is None
    assert refusal(state, "b", Move(-1, 0)) == "occupied"
    assert refusal(state, "c", Move(0, -1)) is None
    assert state == drawn("cab", "...")


def test_drinking_needs_water_and_thirst():
    state = drawn("a.b", "~..")
    assert refusal(state, "b", Drink()) == "no_water"
    assert refusal(state, "a", Drink()) is None
    pass_time(state, THIRSTY_AT - 1)
    assert refusal(state, "a", Drink()) == "not_thirsty"
    pass_time(state)
    assert refusal(state, "a", Drink()) is None


def test_drinks_earn_and_thirst_costs():
    state = drawn("a~b")
    assert Garden().reward(state, "a") == 0
    pass_time(state, 3)
    do(state, "a", Drink())
    pass_time(state, 2)
    assert Garden().reward(state, "a") == pytest.approx(0.7)
    assert Garden().metrics(state) == pytest.approx(
        {"drinks": 1, "thirsty": 1, "mean_thirst": 9.5, "mean_reward": 0.1}
    )


def test_a_played_state_survives_a_snapshot():
    state = play(RandomModel(), seed=1, agents=20, ticks=30)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=GardenState) == state
    assert "".join(state.rows).count("@") == 20
    assert all(state.at(agent.x, agent.y) == "@" for agent in state.agents.values())


@pytest.mark.parametrize("seed", range(5))
def test_seeking_water_clearly_beats_chance(seed):
    fake, chance = play(FakeModel(), seed=seed), play(RandomModel(), seed=seed)
    assert Garden().metrics(fake)["mean_reward"] > Garden().metrics(chance)["mean_reward"] + 3
    assert all(agent.drinks >= 2 for agent in fake.agents.values())


def test_a_move_depends_on_its_target_and_on_no_other_agent():
    garden, state = Garden(), drawn("a.b.")
    needs = set(garden.depends_on(state, Move(1, 0), "a"))
    for dx, conflict in ((-1, True), (1, False)):
        [event] = garden.act(state, Move(dx, 0), Context((), "b", 0, ""))
        assert bool(needs & set(garden.touches(state, event, "b"))) == conflict
    assert not garden.touches(state, TimePassed(), "world")


def test_few_calls_go_stale_among_a_hundred_agents_of_uneven_pace():
    garden, policy, rng, calls = Garden(), FakeModel(), Random(0), 6000
    state, changed_at, stale = start(garden, agents=100), {}, 0
    pending = [(0.0, a, 0, -1, choose(policy, state, a, 0, rng)) for a in sorted(state.agents)]
    for call in range(calls):
        now, actor_id, turn, seen, action = heapq.heappop(pending)
        if any(changed_at.get(key, -1) > seen for key in garden.depends_on(state, action, actor_id)):
            stale += 1
        else:
            for event in garden.act(state, action, Context((), actor_id, 0, "")):
                changed_at.update(dict.fromkeys(garden.touches(state, event, actor_id), call))
                garden.evolve(state, event, actor_id)
        pass_time(state, call % 100 == 99)
        action = choose(policy, state, actor_id, turn + 1, rng)
        heapq.heappush(pending, (now + rng.expovariate(1), actor_id, turn + 1, call, action))
    assert 0 < stale / calls < 0.05


def test_training_gets_a_fixed_shape():
    garden = Garden()
    state = start(garden, agents=30)
    encoded = [garden.encode(garden.observe(state, actor_id)) for actor_id in state.agents]
    assert {len(numbers) for numbers in encoded} == {2 * 49 + 5}
    assert all(-1 <= number <= 1 for numbers in encoded for number in numbers)
    assert garden.encode(garden.observe(drawn("a.", ".~"), "a"))[-5:] == [1 / 3, 1 / 3, 1, 1, 1]
    assert len(set(garden.choices())) == 10
