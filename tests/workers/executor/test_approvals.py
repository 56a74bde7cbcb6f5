"""Calls that wait for a person's yes."""

import pytest

import hortus
from tests.workers.executor.kit import agent, attempts, call, play, play_one, result, results, traces


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @hortus.tool(approval=True)
    def pay(cents: int):
        paid.append(cents)
        return cents

    return pay


def test_nothing_runs_before_the_approval_however_often_the_run_is_resumed(pay, paid):
    run = play_one(pay, cents=5)
    (hold,) = run.waiting
    assert (hold.kind, hold.tool, hold.arguments) == ("approval", "pay", {"cents": 5})
    assert (run.resume().resume().waiting, run.pause_reason, paid) == ([hold], "approval", [])
    run.approve(hold.id)
    assert (result(run.resume()).value, paid) == (5, [5])
    assert attempts(run, hold.request_id) == ["approved", "started", "ok"]


def test_a_denied_call_is_a_rejection_and_stays_denied(pay, paid):
    run = play_one(pay, cents=5)
    (hold,) = run.waiting
    run.deny(hold.id)
    run.deny(hold.id)
    with pytest.raises(hortus.InvalidInput, match="already settled as denied"):
        run.approve(hold.id)
    seen = result(run.resume())
    assert (seen.status, seen.code, paid) == ("rejected", "denied", [])


def test_an_approval_is_for_one_call(pay, paid):
    run = play(agent("ann", [pay], call("pay", cents=5)), ticks=2)
    (first,) = run.waiting
    run.approve(first.id)
    run.resume().approve(first.id)
    assert (len(run.resume().waiting), paid) == (1, [5])


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_each_answer_settles_its_own_call(pay, paid, mode):
    run = play(*(agent(f"a{n}", [pay], call("pay", cents=n)) for n in range(3)), mode=mode, deliveries=2)
    holds = {hold.arguments["cents"]: hold.id for hold in run.waiting}
    run.approve(holds[2])
    run.deny(holds[0])
    run.approve(holds[2])
    assert (holds[1] in [hold.id for hold in run.resume().waiting], paid) == (True, [2])


def test_the_order_of_the_answers_leaves_no_mark_on_the_digest(pay):
    def digest(order):
        run = play(*(agent(f"a{n}", [pay], call("pay", cents=n)) for n in range(3)))
        holds = {hold.arguments["cents"]: hold.id for hold in run.waiting}
        for cents in order:
            run.approve(holds[cents])
            run.resume()
        assert run.status == "finished"
        return run.digest

    assert digest([0, 1, 2]) == digest([2, 0, 1])


def test_in_free_mode_the_others_go_on_meanwhile(pay):
    run = play(agent("ann", [pay], call("pay", cents=5)), agent("bo", [], call("wait")), mode="free", ticks=5)
    assert (run.pause_reason, run.decisions, list(results(run))) == ("approval", 9, ["bo"])
    run.approve(run.waiting[0].id)
    assert (run.resume().status, results(run)["ann"].value) == ("finished", 5)


@pytest.mark.parametrize("mode", ["lockstep", "free"])
@pytest.mark.parametrize(("answer", "status"), [("approve", "ok"), ("deny", "rejected")])
def test_an_agent_that_wakes_on_messages_sees_what_came_of_its_call_and_then_sleeps(
    pay, answer, status, mode
):
    run = play(agent("ann", [pay], call("pay", cents=5), call("wait"), wake="message"), ticks=None, mode=mode)
    run.send("ann", "Please pay.")
    getattr(run, answer)(run.resume().waiting[0].id)
    assert (run.resume().summary().asleep, run.decisions) == (True, 2)
    assert traces(run)[-1].observation.last_result.status == status


class Brief(hortus.World[int]):
    def initial(self, context):
        return 0

    def observe(self, state, actor_id):
        return {}

    def done(self, state):
        return True


def test_a_call_that_the_end_of_a_free_run_overtook_cannot_be_approved(pay, paid):
    agents = agent("ann", [pay], call("pay", cents=5)), agent("bo", [], call("wait"))
    run = play(*agents, mode="free", ticks=None, world=Brief())
    (hold,) = run.waiting
    assert run.status == "finished"
    with pytest.raises(hortus.InvalidInput, match="has ended"):
        run.approve(hold.id)
    run.deny(hold.id)
    assert (run.waiting, paid) == ([], [])


def test_a_wrong_answer_or_id_changes_nothing(pay, paid):
    run = play_one(pay, cents=5)
    (hold,) = run.waiting
    with pytest.raises(hortus.InvalidInput, match="approve or deny"):
        run.resolve(hold.id, "retry")
    for wrong in (f"{hold.id}0", hold.request_id, "", None):
        with pytest.raises(hortus.InvalidInput, match="There is no hold"):
            run.approve(wrong)
    assert (run.resume().waiting, paid) == ([hold], [])


def test_a_cancelled_run_has_nothing_left_to_approve(pay):
    run = play_one(pay, cents=5)
    (hold,) = run.waiting
    run.cancel()
    with pytest.raises(hortus.InvalidInput, match="There is no hold"):
        run.approve(hold.id)
