import pytest

import hortus
from tests.workers.model.turns.lake import Lake, harvest, only_hold, play, reasons, resumed


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_person_plays_turn_by_turn(mode):
    run = play("human://", ticks=2, mode=mode)
    for fish in (100, 93):
        hold = only_hold(resumed(run))
        assert (hold.kind, hold.observation.view) == ("input", {"fish": fish})
        assert "harvest" in [action.name for action in hold.actions]
        for _ in range(2):
            run.answer(hold.id, harvest(7, "Hungry"))
        assert run.waiting == []
    assert (resumed(run).status, run.state.fish, reasons(run)) == ("finished", 86, ["Hungry"] * 2)


def test_the_others_decide_while_a_person_thinks():
    cast = [hortus.Agent("me", policy="human://"), hortus.Agent("bot", policy=lambda observation: harvest())]
    run = hortus.testing.run(hortus.RunSpec(world=Lake(), agents=cast, max_ticks=1))
    assert [(row["actor_id"], row["status"]) for row in run.table("decisions")] == [("bot", "pending")]
    run.answer(only_hold(run).id, harvest(2))
    assert resumed(run).state.fish == 97


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (hortus.Decision(action="harvst"), "Did you mean harvest"),
        (hortus.Decision(action="harvest"), "tons"),
        (harvest("many"), "tons"),
        (hortus.Decision(action="harvest", arguments={"tons": 1, "net": 2}), "net"),
        ("harvest", "hortus.Decision"),
    ],
)
def test_a_slip_does_not_use_up_the_turn(answer, words):
    hold = only_hold(run := play("human://"))
    with pytest.raises(hortus.InvalidInput, match=words):
        run.answer(hold.id, answer)
    assert only_hold(run) == hold


def test_a_second_answer_and_the_wrong_verb_are_refused():
    hold = only_hold(run := play("human://"))
    for wrong in (run.approve, lambda it: run.resolve(it, "retry")):
        with pytest.raises(hortus.InvalidInput, match="Answer it with answer"):
            wrong(hold.id)
    run.answer(hold.id, harvest(1))
    with pytest.raises(hortus.InvalidInput, match="has a result already"):
        run.answer(hold.id, harvest(2))
    assert resumed(run).state.fish == 99


def test_a_run_that_has_ended_waits_for_nobody():
    hold = only_hold(run := play("human://"))
    run.cancel()
    assert run.waiting == []
    with pytest.raises(hortus.InvalidInput, match="no hold"):
        run.answer(hold.id, harvest())


def test_a_person_takes_over_in_a_fork():
    fork = play(lambda observation: harvest(), ticks=2).fork(1, policy_uri="human://", progress=False)
    fork.answer(only_hold(fork).id, harvest(9))
    assert resumed(fork).state.fish == 90
