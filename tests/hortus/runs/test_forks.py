"""Forks, in the test kit."""

import pytest

import hortus
from tests.hortus.runs.stories import Oracle, busy_village, do, in_garden, play, scripted, story, traces
from tests.hortus.runs.village import Farmer, village


def fork(run, at_tick, **changes):
    return run.fork(at_tick, progress=False, **changes)


@pytest.mark.parametrize("policy", ["fake://", "random://"])
@pytest.mark.parametrize("at_tick", [0, 1, 3, 6])
def test_a_fork_with_no_change_ends_with_its_parents_digest(policy, at_tick):
    parent = play(in_garden(policy))
    child = fork(parent, at_tick)
    assert (child.status, child.digest, child.state) == ("finished", parent.digest, parent.state)
    assert (child.ticks, child.decisions) == (parent.ticks, parent.decisions)
    assert child.replay().digest == parent.digest


def test_the_decisions_table_credits_each_tick_to_the_policy_that_played_it():
    child = fork(play(in_garden("fake://")), 2, policy_uri="random://")
    grandchild = fork(child, 4, policy_uri="fake://")
    credited = sorted({(row["tick"], row["policy"]) for row in grandchild.table("decisions")})
    assert [policy for _, policy in credited] == [
        *["FakeModel"] * 2,
        *["RandomModel"] * 2,
        *["FakeModel"] * 2,
    ]


@pytest.mark.parametrize("at_tick", [0, 2, 6])
def test_a_free_run_keeps_its_first_ticks_and_plays_on(at_tick):
    parent = play(in_garden(mode="free"))
    child = fork(parent, at_tick)
    assert (child.status, child.ticks, child.decisions) == ("finished", 6, parent.decisions)
    assert story(child, before_tick=at_tick) == story(parent, before_tick=at_tick)
    assert traces(child, before_tick=at_tick) == traces(parent, before_tick=at_tick)
    assert child.replay().digest == child.digest
    assert len(traces(child)) == child.decisions


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_nothing_before_the_tick_is_asked_for_again(mode):
    asked = []

    class Watched(Farmer):
        async def decide(self, observation):
            asked.append(observation.tick)
            return await super().decide(observation)

    parent = play(village(Watched, mode=mode))
    asked.clear()
    fork(parent, 4)
    assert (min(asked), len(asked)) == (4, 8)


def test_a_fork_keeps_talk_input_tools_and_prompts_and_pays_only_for_its_own():
    parent = busy_village()
    child = fork(parent, 4)
    assert child.digest == parent.digest
    kept = traces(child, before_tick=4)
    assert kept == traces(parent, before_tick=4)
    assert any("Farm with care." in str(each["attempts"]) for each in kept)
    assert any(each["tool_attempts"] for each in kept)
    assert [each["observation"] for each in traces(child)] == [each["observation"] for each in traces(parent)]
    assert (parent.cost_usd, child.cost_usd) == (6 * 0.5, 2 * 0.5)
    assert len(list(child.table("decisions"))) == child.decisions


def test_the_key_of_kept_input_still_counts_once():
    child = fork(busy_village(), 4)
    assert child.send("ann", "A letter", key="letter") == f"{child.uid}-input-1"


def test_input_and_approvals_after_the_tick_are_not_carried_over():
    child = fork(busy_village(), 0)
    assert [hold.kind for hold in child.waiting] == ["approval"]
    child.approve(child.waiting[0].id)
    assert "outside" not in {event.actor_id for event in child.resume(progress=False).events()}


def test_another_policy_decides_from_the_tick_on():
    child = fork(play(village()), 2, policy_uri=scripted(do("wait")))
    assert set(child.state.grain.values()) == {2}


def test_another_seed_changes_the_future_and_not_the_map():
    parent = play(in_garden("random://"))
    child = fork(parent, 3, seed=8)
    assert child.digest != parent.digest
    assert story(child, before_tick=3) == story(parent, before_tick=3)
    assert child.replay(at=0).state == parent.replay(at=0).state


def test_another_seed_at_tick_0_is_a_run_with_that_seed():
    assert fork(play(in_garden()), 0, seed=8).digest == play(in_garden(seed=8)).digest


@pytest.mark.parametrize(("at_tick", "max_ticks"), [(6, 9), (2, 4), (3, 3)])
def test_another_max_ticks_gives_the_run_of_that_length(at_tick, max_ticks):
    child = fork(play(in_garden()), at_tick, max_ticks=max_ticks)
    assert (child.status, child.digest) == ("finished", play(in_garden(max_ticks=max_ticks)).digest)


def test_the_kept_ticks_are_folded_by_the_world_that_played_them():
    child = fork(play(village()), 2, world={"crop": 10, "tithe": 3, "stock": 500})
    assert child.state.grain["ann"] == child.replay().state.grain["ann"] == 2 * 1 + 4 * 7


@pytest.mark.parametrize(
    ("at_tick", "grain"), [(4, 2 * 1 + 2 * 7 + 2 * 5), (2, 2 * 1 + 4 * 5), (1, 1 + 5 * 5)]
)
def test_a_fork_of_a_fork_keeps_each_stretch_as_it_was_played(at_tick, grain):
    child = fork(play(village()), 2, world={"crop": 10, "tithe": 3})
    grandchild = fork(child, at_tick, world={"tithe": 5})
    assert grandchild.replay().state.grain["ann"] == grain
    assert traces(grandchild, before_tick=at_tick) == traces(child, before_tick=at_tick)


def test_a_fork_of_a_fork_with_no_change_ends_with_its_parents_digest():
    child = fork(play(in_garden()), 2, seed=8, policy_uri="random://")
    assert fork(child, 4).digest == child.digest


def test_a_better_model_is_not_held_for_the_passes_of_the_last():
    with pytest.warns(UserWarning, match="no reply of the model could be read"):
        parent = play(village(Oracle(is_lucid=False), names=["ann"], max_ticks=14))
    assert fork(parent, parent.ticks, policy_uri=Oracle()).status == "finished"


def test_a_tick_that_ends_inside_a_page_of_the_log_is_cut_there():
    parent = play(village(names=[f"v{seat}" for seat in range(5)], mode="free"))
    for at_tick in range(7):
        child = fork(parent, at_tick, max_ticks=max(at_tick, 1))
        assert story(child, before_tick=at_tick) == story(parent, before_tick=at_tick)
        assert child.replay().digest == child.digest


@pytest.mark.parametrize(
    ("at_tick", "changes", "code"),
    [
        (7, {}, "unknown_tick"),
        (-1, {}, "unknown_tick"),
        ("2", {}, "unknown_tick"),
        (3, {"max_ticks": 2}, "invalid_spec"),
        (3, {"seed": "x"}, "invalid_spec"),
        (3, {"world": {"sigth": 2}}, "unknown_key"),
        (3, {"world": {"sight": 0}}, "bad_garden"),
        (0, {"world": {"width": 2, "height": 2, "walls": 0.5}}, "garden_too_small"),
        (3, {"name": "test"}, "name_in_use"),
        (3, {"workers": 0}, "invalid_workers"),
        (3, {"detach": True}, "no_pool"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_stored(at_tick, changes, code):
    parent = play(in_garden())
    before = set(parent._handle.store.client.keys())
    with pytest.raises(hortus.InvalidInput) as refusal:
        fork(parent, at_tick, **changes)
    assert refusal.value.code == code
    assert set(parent._handle.store.client.keys()) == before
