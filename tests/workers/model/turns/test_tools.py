import asyncio
import inspect
import itertools

import pytest
from msgspec import Struct

import hortus
from tests.workers.model.turns.lake import MODEL, Heard, harvest, only_hold, play, reasons, resumed, steps

REFUNDS = []


@pytest.fixture(autouse=True)
def no_refunds():
    REFUNDS.clear()


class Price(Struct):
    euros: float


@hortus.tool(effect="pure")
def fish_price(market: str, context: hortus.ToolContext, grade: int = 1) -> Price:
    """What a ton fetches."""
    if market == "closed":
        raise hortus.Rejected("closed", "Come back tomorrow.")
    return Price(len(market) * grade)


@hortus.tool
def refund(note: str) -> int:
    REFUNDS.append(note)
    return len(REFUNDS)


@hortus.tool(approval=True)
def drain(depth: int) -> str:
    REFUNDS.append(depth)
    return "drained"


TOOLS = [fish_price, refund, drain]


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_tool_keeps_its_signature_and_its_type(mode):
    async def policy(observation, turn: hortus.Turn):
        price = turn.tool(fish_price)
        assert (price.__name__, price.__doc__) == ("fish_price", "What a ton fetches.")
        assert list(inspect.signature(price).parameters) == ["market", "grade"]
        return harvest(1, str(await asyncio.gather(price("north"), price(market="sea", grade=2))))

    run = play(policy, tools=TOOLS, agents=2, deliveries=2, mode=mode)
    assert reasons(run) == ["[Price(euros=5.0), Price(euros=6.0)]"] * 2
    assert steps(run, "name", "kind", "input", "output")[0] == (
        "fish_price",
        "tool",
        '{"market":"north"}',
        '{"euros":5}',
    )


def test_a_plain_def_calls_tools_too():
    def policy(observation, turn: hortus.SyncTurn):
        return harvest(turn.tool(refund)("one") + turn.tool("refund")(note="two"))

    assert (play(policy, tools=TOOLS, deliveries=3).state.fish, REFUNDS) == (97, ["one", "two"])


def test_a_refusal_is_raised_in_the_policy():
    async def policy(observation, turn: hortus.Turn):
        try:
            await turn.tool(fish_price)("closed")
        except hortus.Rejected as refusal:
            return harvest(1, refusal.code)

    run = play(policy, tools=TOOLS)
    assert (reasons(run), steps(run, "outcome", "code")) == (["closed"], [("rejected", "closed")])


async def drainer(observation, turn: hortus.Turn):
    before = await turn.ask(MODEL, "Shall I?")
    done = await turn.tool(drain)(3)
    return harvest(1, f"{before}, {done}, {await turn.ask(MODEL, 'And now?')}")


def test_an_approval_in_mid_turn_buys_nothing_again():
    heard = Heard()
    run = play(drainer, heard.reply, tools=TOOLS)
    hold = only_hold(run)
    assert (hold.kind, hold.tool, hold.arguments, REFUNDS) == ("approval", "drain", {"depth": 3}, [])
    assert [it.outcome for it in run.trace(hold.request_id).steps] == ["ok", "pending"]
    assert only_hold(resumed(run)).id == hold.id
    run.approve(hold.id)
    assert (reasons(resumed(run)), len(heard), REFUNDS) == (["reply 1, drained, reply 2"], 2, [3])
    assert [it.outcome for it in run.trace(hold.request_id).steps[1].attempts] == ["approved", "ok"]


@pytest.mark.parametrize(("outcome", "fish", "drained"), [("failed", 100, []), ("retry", 99, [3])])
def test_a_failure_that_is_not_caught_lets_a_person_choose(outcome, fish, drained):
    run = play(drainer, "Yes.", tools=TOOLS)
    run.deny(only_hold(run).id)
    hold = only_hold(resumed(run))
    assert hold.code == "tool_step_failed" and "denied" in hold.message
    run.resolve(hold.id, outcome)
    if resumed(run).waiting:
        run.approve(only_hold(run).id)
    assert (resumed(run).status, run.state.fish, REFUNDS) == ("finished", fish, drained)


def stamping():
    clock = itertools.count()

    async def policy(observation, turn: hortus.Turn):
        number = await turn.tool(refund)(f"at {next(clock)}")
        await turn.ask(MODEL, "One")
        await turn.ask(MODEL, "Two")
        return harvest(number)

    return resumed(play(policy, "Yes.", tools=TOOLS, limits=hortus.Limits(tokens=1)), limits=hortus.Limits())


@pytest.mark.parametrize(("outcome", "refunds"), [("done", 1), ("retry", 2)])
def test_a_clock_in_the_arguments_does_not_repeat_a_once_tool(outcome, refunds):
    hold = only_hold(run := stamping())
    assert (hold.kind, hold.code, REFUNDS) == ("in_doubt", "tool_step_changed", ["at 0"])
    assert "at 0" in hold.message and "at 1" in hold.message
    assert only_hold(resumed(run)).id == hold.id
    with pytest.raises(hortus.InvalidInput, match="earlier call"):
        run.resolve(hold.id, "failed")
    run.resolve(hold.id, outcome)
    assert (resumed(run).status, len(REFUNDS), run.state.fish) == ("finished", refunds, 100 - refunds)


def test_once_tools_side_by_side_are_not_held_for_their_order():
    delays = itertools.cycle([(0, 0.02), (0.02, 0)])

    async def policy(observation, turn: hortus.Turn):
        async def later(note, seconds):
            await asyncio.sleep(seconds)
            return await turn.tool(refund)(note)

        await asyncio.gather(*map(later, "ab", next(delays)))
        await turn.ask(MODEL, "One")
        await turn.ask(MODEL, "Two")
        return harvest()

    run = resumed(play(policy, "Yes.", tools=TOOLS, limits=hortus.Limits(tokens=1)), limits=hortus.Limits())
    assert (run.status, sorted(REFUNDS)) == ("finished", ["a", "b"])


def test_a_decision_that_calls_a_tool_keeps_the_state_even_if_it_is_denied():
    async def policy(observation, turn: hortus.Turn):
        turn.state["turns"] = turn.state.get("turns", 0) + 1
        return (
            harvest(turn.state["turns"])
            if observation.tick
            else hortus.Decision(action="drain", arguments={"depth": 1})
        )

    run = play(policy, tools=TOOLS, ticks=2)
    run.deny(only_hold(run).id)
    assert resumed(run).state.fish == 98


@pytest.mark.parametrize("asks_again", [True, False])
def test_an_approval_that_its_turn_gave_up_is_withdrawn(asks_again):
    starts = itertools.count()

    async def policy(observation, turn: hortus.Turn):
        if not next(starts):
            await turn.tool(drain)(3)
        elif asks_again and not observation.tick:  # Its deadline has passed meanwhile.
            await asyncio.wait([asyncio.create_task(turn.tool(drain)(3))], timeout=0)
        return harvest()

    run = play(policy, tools=TOOLS, ticks=2)
    assert only_hold(run).kind == "approval"
    assert (resumed(run).status, list(run.waiting), REFUNDS) == ("finished", [], [])
    assert run.summary().warnings == ()


@hortus.tool(effect="idempotent")
def mail(text: str) -> None:
    REFUNDS.append(text)


@pytest.mark.parametrize(("tool", "warnings"), [(mail, 1), (fish_price, 0)])
def test_an_effect_that_a_restart_repeats_with_other_arguments_is_reported(tool, warnings):
    clock = itertools.count()

    async def policy(observation, turn: hortus.Turn):
        await turn.tool(tool)(f"at {next(clock)}")
        await turn.ask(MODEL, "One")
        await turn.ask(MODEL, "Two")
        return harvest()

    run = resumed(play(policy, "Yes.", tools=[tool], limits=hortus.Limits(tokens=1)), limits=hortus.Limits())
    assert run.status == "finished"
    assert ["did not call mail" in each for each in run.summary().warnings] == [True] * warnings


def test_a_tool_does_not_get_redacted_arguments_in_silence():
    async def policy(observation, turn: hortus.Turn):
        await turn.tool(refund)("See postgres://me:lily@db.")
        return harvest()

    (warning,) = play(policy, tools=TOOLS).summary().warnings
    assert REFUNDS == ["See postgres://[redacted]@db."]
    assert warning.startswith("refund got [redacted]") and "argument note" in warning
