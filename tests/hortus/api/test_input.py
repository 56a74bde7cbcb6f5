"""Input from outside, and agents that sleep until it comes."""

import json

import pytest

import hortus
from tests.hortus.api.scripts import do, kinds, observations, scripted
from tests.hortus.api.shop import Buy, market


def asleep(**options):
    return hortus.testing.run(market(max_ticks=None, wake="message", **options))


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_only_the_agent_that_has_a_message_wakes_and_a_key_counts_once(mode):
    run = asleep(mode=mode)
    assert (run.decisions, run.summary().asleep) == (0, True)
    request_id = run.send("t1", "Buy now", key="tip")
    assert run.send("t1", "Buy now", key="tip") == request_id
    run.resume(progress=False)
    assert run.send("t1", "Buy now", key="tip") == request_id
    run.resume(progress=False)

    assert run.state.cash == {"t0": 1000, "t1": 900, "t2": 1000}
    ((message,),) = (seen.messages for seen in observations(run, "t1"))
    assert (message.sender, message.text) == ("outside", "Buy now")


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_an_injected_action_meets_the_rules_and_is_nobodys_turn(mode):
    run = asleep(mode=mode)
    run.inject(Buy(2), actor_id="t0", key="order")
    run.inject(Buy(2), actor_id="t0", key="order")
    refused = run.inject(Buy(99), actor_id="t0")
    run.resume(progress=False)
    assert (kinds(run), run.decisions, run.state.cash["t0"]) == (["BOUGHT", "BUY_REJECTED"], 0, 800)
    assert run.trace(refused).tool_result.code == "cannot_afford"


def test_no_message_of_a_burst_is_lost_on_a_sleeper():
    run = asleep(policy=scripted(do("wait")))
    texts = [f"Number {number}" for number in range(50)]
    for text in texts:
        run.send("t0", text)
    run.resume(progress=False)
    assert [message.text for seen in observations(run, "t0") for message in seen.messages] == texts


def test_a_run_with_an_end_plays_on_past_its_sleepers():
    run = hortus.testing.run(market(wake="message"))
    assert (run.status, run.ticks, run.decisions) == ("finished", 12, 0)


@pytest.mark.parametrize(
    ("give", "code"),
    [
        (lambda run: run.send("t9", "Hello"), "unknown_agent"),
        (lambda run: run.send("t0", ""), "invalid_arguments"),
        (lambda run: run.send("t0", "x" * 10_001), "invalid_arguments"),
        (lambda run: run.inject(Buy("two")), "invalid_arguments"),
        (lambda run: run.inject(Buy), "unknown_action"),
        (lambda run: run.inject("buy"), "unknown_action"),
        (lambda run: (run.cancel(), run.send("t0", "Hello")), "run_ended"),
    ],
)
def test_bad_input_is_refused_at_once(give, code):
    with pytest.raises(hortus.InvalidInput) as raised:
        give(asleep())
    assert raised.value.code == code


def test_a_live_run_takes_input_and_shows_its_tables(project, policy):
    policy.hold(from_tick=2)
    playing = project.start(
        f"play navigation run=live env.num_agents=2 env.max_ticks=5 policy_uri={policy.uri}"
    )
    agent = policy.wait_for_calls(2, tick=2)[0].actor_id

    run = hortus.open("live", data_dir=project.root / ".hortus")
    request_id = project.json(f"send live {agent} Hello --key greeting")["request_id"]
    assert run.send(agent, "Hello", key="greeting") == request_id
    assert list(run.to_pandas("decisions").tick) == [0, 0, 1, 1]
    rows = map(json.loads, project.run("table live metrics --format jsonl").stdout.splitlines())
    assert {row["tick"] for row in rows} == {0, 1}

    policy.release()
    playing.wait(0)
    assert [len(seen.messages) for seen in observations(run, agent)] == [0, 0, 0, 1, 0]
