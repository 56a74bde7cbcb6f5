import asyncio
import subprocess
import sys

import msgspec
import pytest

from hortus import Decision, FakeModel, InvalidInput, Observation


def decide(policy, view=None, **fields):
    seen = {"request_id": "r", "actor_id": "a", "tick": 0, "world_revision": 0, "view": view} | fields
    return asyncio.run(policy.decide(Observation(**seen)))


def garden(*rows, thirst=20):
    return {"x": 5, "y": 5, "thirst": thirst, "thirsty": thirst >= 12, "map": list(rows)}


def test_a_script_is_followed_by_turn_and_its_end_repeats():
    policy = FakeModel(script=[Decision(action="buy"), Decision(action="sell")])
    assert [decide(policy, turn=turn).action for turn in (1, 0, 9, 0)] == ["sell", "buy", "sell", "buy"]


def test_it_comes_back_equal_from_a_stored_spec():
    policy = FakeModel(script=[Decision(action="buy", arguments={"shares": 1})], latency_ms=2)
    assert msgspec.json.decode(msgspec.json.encode(policy), type=FakeModel) == policy


@pytest.mark.parametrize("view", [None, [1], {"price": 3}, {"map": ["..."] * 3}, garden() | {"map": "Rome"}])
def test_it_waits_in_any_other_world(view):
    assert decide(FakeModel(), view).action == "wait"


def test_it_drinks_only_when_thirsty():
    assert decide(FakeModel(), garden("~..", ".@.", "...")).action == "drink"
    assert decide(FakeModel(), garden("~..", ".@.", "...", thirst=3)).action == "move"


@pytest.mark.parametrize("seed", range(16))
def test_it_walks_round_walls_to_water(seed):
    view = garden("...#.", ".#.#.", ".#@#~", ".#.#.", ".....")
    assert decide(FakeModel(), view, seed=seed).arguments == {"dx": 0, "dy": 1}


def test_it_explores_where_water_is_out_of_reach():
    view = garden("...#.", "...#.", "~#@#~", "####.", ".....")
    assert decide(FakeModel(), view).goal == "Reach visible water"
    view["map"][2] = ".#@#~"
    assert decide(FakeModel(), view).goal == "Find water"


def test_it_turns_back_towards_its_last_drink():
    out, back = (decide(FakeModel(), garden("...", ".@.", "...", thirst=t), tick=30 + t) for t in (2, 9))
    assert back.arguments == {axis: -step for axis, step in out.arguments.items()}


def test_it_waits_when_boxed_in():
    assert decide(FakeModel(), garden("###", "o@#", "###")).action == "wait"


def test_ids_do_not_sway_it():
    view = garden("...", ".@.", "...")
    assert len({str(decide(FakeModel(), view, request_id=f"r{i}")) for i in range(10)}) == 1


def test_latency_is_fixed_and_jitter_follows_the_seed(monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    decide(FakeModel())
    decide(FakeModel(latency_ms=500))
    for seed in (1, 1, 2):
        decide(FakeModel(latency_ms=500, jitter_ms=100), seed=seed)
    plain, first, again, other = slept
    assert plain == 0.5 < first == again < 0.6
    assert other != first


@pytest.mark.parametrize(
    "fields",
    [{"script": ["buy"]}, {"script": Decision(action="buy")}, {"latency_ms": -1}, {"jitter_ms": "5"}],
)
def test_bad_fields_are_refused_by_name(fields):
    with pytest.raises(InvalidInput, match=next(iter(fields))):
        FakeModel(**fields)


def test_importing_the_policies_loads_nothing_heavy():
    code = "import sys, hortus.policies; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "redis", "pydantic", "numpy", "workers.usercode.loader"} & set(loaded)
