import asyncio
import dataclasses
import itertools

import pydantic
import pytest

import hortus
from tests.workers.model.turns.lake import (
    MODEL,
    Catch,
    Heard,
    harvest,
    lake,
    only_hold,
    play,
    reasons,
    resumed,
    steps,
)


async def fisher(observation: hortus.Observation, turn: hortus.Turn):
    thought = await turn.ask(MODEL, f"{observation.view}\nWhat is going on?", name="think")
    catch = await turn.ask(MODEL, [{"role": "user", "content": thought}], schema=Catch)
    return harvest(catch.tons, thought)


def plain_fisher(turn: hortus.SyncTurn, observation):
    thought = turn.ask(MODEL, f"{observation.view}\nWhat is going on?", name="think")
    return harvest(turn.ask(MODEL, [{"role": "user", "content": thought}], schema=Catch).tons, thought)


class Fisher:
    async def decide(self, observation, turn: "hortus.Turn"):
        return await fisher(observation, turn)


def by_name(request):
    return "It is calm." if request.name == "think" else Catch(3)


@pytest.mark.parametrize("policy", [fisher, plain_fisher, Fisher])
@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_each_call_is_a_step_and_a_decision_costs_their_sum(policy, mode):
    run = play(policy, by_name, agents=2, ticks=2, mode=mode, deliveries=2)
    assert (run.status, run.state.fish) == ("finished", 100 - 3 * run.world_revision)
    decisions = list(run.table("decisions"))
    trace = run.trace(decisions[0]["request_id"])
    assert [(it.name, it.kind, it.model, it.input, it.output) for it in trace.steps] == [
        (
            "think",
            "ask",
            "openai://scripted",
            [{"role": "user", "content": "{'fish': 100}\nWhat is going on?"}],
            "It is calm.",
        ),
        ("ask", "ask", "openai://scripted", [{"role": "user", "content": "It is calm."}], '{"tons":3}'),
    ]
    assert decisions[0]["tokens_in"] == sum(it.tokens_in for it in trace.steps) > 0
    assert decisions[0]["cost_usd"] == pytest.approx(sum(it.cost_usd for it in trace.steps))
    assert decisions[0]["attempts"] == len(trace.attempts) == 1
    assert run.tokens == sum(map(sum, steps(run, "tokens_in", "tokens_out")))
    assert run.cost_usd == pytest.approx(run.to_pandas("steps").cost_usd.sum()) and run.cost_usd > 0


def test_a_function_with_no_turn_is_a_policy_too():
    assert play(lambda observation: harvest(observation.tick + 1), ticks=2).state.fish == 97


def test_the_built_in_policy_has_steps_too():
    run = play(MODEL, ["no JSON", harvest(2)])
    assert run.state.fish == 98
    assert steps(run, "name", "kind", "outcome") == [
        ("decide", "ask", "invalid_input"),
        ("decide", "ask", "ok"),
    ]
    assert run.tokens == sum(map(sum, steps(run, "tokens_in", "tokens_out")))


@dataclasses.dataclass
class Plain:
    tons: int


class Checked(pydantic.BaseModel):
    tons: int

    @pydantic.field_validator("tons")
    @classmethod
    def even(cls, tons):
        if tons % 2:
            raise ValueError("must be even")
        return tons


@pytest.mark.parametrize(
    ("schema", "answers", "value", "hint"),
    [
        (Catch, ["Some fish.", '```json\n{"tons": "4"}\n```'], Catch(4), "JSON"),
        (Plain, [{"tons": "many"}, {"tons": 4}], Plain(4), "tons"),
        (Checked, [{"tons": 3}, Checked(tons=4)], Checked(tons=4), "must be even"),
        (list[int], [{"value": ["a"]}, [1, 2]], [1, 2], "value"),
    ],
)
def test_a_reply_that_does_not_fit_is_repaired(schema, answers, value, hint):
    got = []

    async def policy(observation, turn: hortus.Turn):
        got.append(await turn.ask(MODEL, "How much?", schema=schema))
        return harvest()

    first, second = steps(play(policy, answers), "outcome", "input")
    assert (got, first[0], second[0]) == ([value], "invalid_input", "ok")
    assert hint in second[1]


async def fisher_in_a_group(observation, turn: hortus.Turn):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(fisher(observation, turn))
    return task.result()


@pytest.mark.parametrize("policy", [fisher, fisher_in_a_group])
def test_an_agent_whose_replies_never_fit_passes(policy):
    run = play(policy, ["Calm.", Catch(3), "Fish!"], ticks=2)
    assert (run.status, run.state.fish) == ("finished", 97)
    assert steps(run, "outcome") == [*["ok"] * 3, *["invalid_input"] * 3]


async def five_calls(observation, turn: hortus.Turn):
    said = "Begin."
    for _ in range(5):
        said = await turn.ask(MODEL, said)
    return harvest(1, said)


def test_a_cap_stops_a_turn_between_steps_and_none_is_bought_again():
    heard = Heard()
    run = play(five_calls, heard.reply, limits=hortus.Limits(tokens=20))
    assert (only_hold(run).code, len(heard), steps(run, "output")) == (
        "tokens_spent",
        2,
        ["reply 1", "reply 2"],
    )
    assert resumed(run, limits=hortus.Limits()).status == "finished"
    assert (len(heard), reasons(run), run.summary().warnings) == (5, ["reply 5"], ())


def test_a_policy_that_swallows_everything_is_stopped_all_the_same():
    async def stubborn(observation, turn: hortus.Turn):
        for number in range(5):
            try:
                await turn.ask(MODEL, f"Question {number}")
            except BaseException:
                continue
        return harvest()

    run = play(stubborn, "Yes.", limits=hortus.Limits(tokens=1))
    assert (only_hold(run).code, run.decisions, steps(run, "output")) == ("tokens_spent", 0, ["Yes."])


def test_steps_side_by_side_are_found_again_in_any_order():
    heard, orders = Heard(), itertools.cycle([1, -1])

    async def policy(observation, turn: hortus.Turn):
        questions = ["a", "b", "c"][:: next(orders)]
        replies = await asyncio.gather(*(turn.ask(MODEL, each) for each in questions))
        await turn.ask(MODEL, "And so?")
        return harvest(1, str(sorted(zip(questions, replies, strict=True))))

    run = play(policy, heard.reply, limits=hortus.Limits(tokens=20))
    assert resumed(run, limits=hortus.Limits()).status == "finished"
    asked = [(it.messages[0]["content"], f"reply {number}") for number, it in enumerate(heard[:3], 1)]
    assert (len(heard), reasons(run)) == (4, [str(sorted(asked))])


def test_the_same_question_twice_gets_two_replies():
    async def policy(observation, turn: hortus.Turn):
        return harvest(1, f"{await turn.ask(MODEL, 'Well?')}, {await turn.ask(MODEL, 'Well?')}")

    assert reasons(play(policy, Heard().reply)) == ["reply 1, reply 2"]


def test_requests_that_differ_after_a_restart_go_on_and_the_user_is_told():
    clock = itertools.count()

    async def punctual(observation, turn: hortus.Turn):
        await turn.ask(MODEL, f"It is {next(clock)} o'clock.")
        await turn.ask(MODEL, "And so?")
        return harvest()

    run = resumed(play(punctual, "Yes.", limits=hortus.Limits(tokens=1)), limits=hortus.Limits())
    assert (run.status, steps(run, "is_used")) == ("finished", [False, True, True])
    (warning,) = run.summary().warnings
    assert "punctual" in warning and "paid for twice" in warning and "1 went unused" in warning


def test_an_endless_loop_is_held_and_can_be_given_more_steps():
    async def endless(observation, turn: hortus.Turn):
        while await turn.ask(MODEL, "Again?") != "reply 9":
            pass
        return harvest()

    heard = Heard()
    run = play(endless, heard.reply, limits=hortus.Limits(steps_per_turn=6))
    assert (only_hold(run).code, len(heard)) == ("too_many_steps", 6)
    assert "limits.steps_per_turn" in only_hold(run).message
    assert (resumed(run).status, len(heard)) == ("paused", 6)
    assert (resumed(run, limits=hortus.Limits()).status, len(heard)) == ("finished", 9)


def test_a_bug_after_a_step_loses_nothing():
    heard, is_mended = Heard(), []

    async def policy(observation, turn: hortus.Turn):
        await turn.ask(MODEL, "Well?")
        return harvest(1 // len(is_mended))

    run = play(policy, heard.reply)
    assert "ZeroDivisionError" in only_hold(run).message and "test_asking.py" in only_hold(run).message
    is_mended.append(True)
    assert (resumed(run).status, len(heard)) == ("finished", 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda turn: turn.ask("gpt", "Hello"), "openai://NAME"),
        (lambda turn: turn.ask(None, "Hello"), "A model is a URI"),
        (lambda turn: turn.ask(MODEL, []), "Give a text"),
        (lambda turn: turn.ask(MODEL, [{"role": "user"}]), "Give a text"),
        (lambda turn: turn.ask(MODEL, "Hello", schema={"type": "object"}), "not JSON"),
        (lambda turn: turn.ask(MODEL, "Hello", name=3), "name is a text"),
        (lambda turn: turn.ask(MODEL, "x" * (33 << 20)), "the limit is"),
        (lambda turn: turn.embed(MODEL, "Hello"), "a list of texts"),
        (lambda turn: turn.recall("lake", k=-1), "whole number"),
        (lambda turn: turn.sleep("long"), "number of seconds"),
        (lambda turn: turn.sleep(float("nan")), "number of seconds"),
        (lambda turn: turn.tool(print)(), "not among the tools"),
    ],
)
def test_a_mistake_is_named_with_its_line(call, words):
    async def policy(observation, turn: hortus.Turn):
        await call(turn)

    message = only_hold(play(policy, "Yes.")).message
    assert words in message and "test_asking.py" in message


def test_a_limit_in_dollars_is_held_at_a_model_with_no_price():
    async def policy(observation, turn: hortus.Turn):
        await turn.ask("openai://unheard-of", "Hello")

    run = play(policy, "Yes.", limits=hortus.Limits(usd=1))
    assert (only_hold(run).code, run.tokens) == ("unknown_price", 0)


def test_a_turn_cannot_be_kept_for_later():
    kept = []

    async def policy(observation, turn: hortus.Turn):
        kept.append(turn)
        await kept[0].ask(MODEL, "Hello")
        return harvest()

    run = play(policy, "Yes.", ticks=2)
    assert (run.ticks, only_hold(run).code) == (1, "other_turn")


def test_a_parameter_with_no_annotation_is_refused_before_the_run():
    async def policy(observation, turn):
        return harvest()

    with pytest.raises(hortus.InvalidInput, match=r"turn: hortus\.Turn"):
        play(policy)


class OwnCalls:
    async def decide(self, observation):
        return harvest()


async def no_calls(observation, turn: hortus.Turn):
    return harvest()


@pytest.mark.parametrize("policy", [OwnCalls, no_calls])
@pytest.mark.parametrize("limits", [hortus.Limits(usd=1), hortus.Limits(tokens=9)])
def test_a_limit_that_cannot_see_a_policy_names_it(policy, limits):
    with pytest.warns(UserWarning, match=policy.__name__):
        hortus.testing.run(lake(policy), limits=limits)


class OwnModel:
    def check(self, *, needs_price):
        pass

    async def complete(self, chat, *, schema, seed):
        raise AssertionError("The answers stand in for it.")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", [five_calls, MODEL, "random://", OwnModel])
def test_a_limit_that_sees_all_says_nothing(policy):
    run = hortus.testing.run(lake(policy, ticks=2), answers=harvest(), limits=hortus.Limits(usd=1000))
    assert run.status == "finished"


def test_a_timer_ends_at_once_in_the_kit():
    async def policy(observation, turn: hortus.Turn):
        await turn.sleep(86_400)
        return harvest()

    assert steps(play(policy), "kind", "input", "outcome") == [("sleep", "86400.0", "ok")]


def test_no_key_is_stored_with_a_step(monkeypatch):
    monkeypatch.setenv("LAKE_API_KEY", key := "lake-0123456789abcdef")

    async def careless(observation, turn: hortus.Turn):
        turn.remember(await turn.ask(MODEL, f"My key is {key}."))
        return harvest()

    run = play(careless, lambda request: request.messages[0]["content"])
    assert steps(run, "output") == ["My key is [redacted]."]
    assert key not in str([*run.table("steps"), *run.table("events")])
