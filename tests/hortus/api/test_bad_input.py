"""A mistake fails before the run where it can, and otherwise holds it. An agent's is only rejected."""

import math

import pytest
from msgspec import Struct

import hortus
from tests.hortus.api.scripts import do, observations, scripted
from tests.hortus.api.shop import Bought, Market, market


class Undeclared(hortus.Event): ...


class Weighed(hortus.Event):
    weight: float = 0
    label: str = ""


class Renewed(hortus.Event):
    version: int = 2


class Renewing(Market):
    events = (Bought, Renewed)


class Turn(hortus.Action):
    by: complex


class Turning(Market):
    actions = (Turn,)


class Misnamed:
    def choose(self, observation):
        return do("wait")


class Remote(Struct):
    api_key: str

    async def decide(self, observation):
        return do("wait")


def with_agents(*agents):
    return hortus.RunSpec(world=Market(), agents=list(agents), max_ticks=1)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (lambda: market(world=Market), r"such as Market\(\)"),
        (lambda: market(world=Market(starting_cash="lots")), "starting_cash"),
        (lambda: market(world=Renewing()), "without an annotation"),
        (lambda: market(world=Turning()), "fields of Turn: .*complex"),
        (lambda: market(max_ticks=0), "max_ticks"),
        (lambda: market(mode="fast"), "mode"),
        (lambda: market(wake="never"), "wake"),
        (lambda: market(Misnamed), "async def decide"),
        (lambda: market("faek://"), "fake"),
        (lambda: with_agents(), "1 to 100,000"),
        (lambda: with_agents(*[hortus.Agent("a")] * 100_001), "1 to 100,000"),
        (lambda: with_agents(hortus.Agent("a"), hortus.Agent("a")), "2 agents have the id 'a'"),
        (lambda: with_agents(hortus.Agent("all")), "No agent may have the id"),
        (lambda: with_agents("a"), "hortus.Agent"),
        (lambda: market, "RunSpec"),
    ],
)
def test_a_mistake_that_can_be_known_fails_before_the_run(spec, words):
    with pytest.raises(hortus.InvalidInput, match=words):
        hortus.testing.run(spec())


def test_a_class_in_a_function_is_refused_before_anything_is_stored(tmp_path):
    class Local(Market): ...

    with pytest.raises(hortus.InvalidInput, match="Workers cannot be given Local"):
        hortus.run(market(world=Local()), data_dir=tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_key_in_a_policys_field_is_refused_before_anything_is_stored(tmp_path, monkeypatch):
    """Promise 6: the fields are part of the spec, which is stored and exported."""
    monkeypatch.setenv("REMOTE_API_KEY", "made-up-0123456789")
    with pytest.raises(hortus.InvalidInput, match=r"Remote\.api_key .* environment variable") as raised:
        hortus.run(market(Remote("made-up-0123456789")), data_dir=tmp_path / "data")
    assert "made-up" not in str(raised.value)
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("method", "result", "words"),
    [
        ("act", lambda: [Undeclared()], "not in Faulty.events"),
        ("act", lambda: [Weighed(math.nan)], "nan"),
        ("act", lambda: [Weighed(label="x" * 2**20)], "limit is 1,048,576"),
        ("act", lambda: [Bought("much")], "Expected `int`"),
        ("act", lambda: Bought(1), "list of events"),
        ("act", lambda: None, "list of events"),
        ("end_tick", lambda: [Undeclared()], "not in Faulty.events"),
        ("evolve", lambda: None, "Return the state"),
        ("observe", lambda: {"price": math.inf}, "inf"),
        ("observe", lambda: object(), "cannot be stored"),
        ("active", lambda: ["nobody"], "agents' ids"),
        ("done", lambda: {}["key"], "KeyError"),
    ],
)
def test_a_later_mistake_holds_the_run_and_names_the_users_line(method, result, words):
    def faulty(self, *arguments):
        return result()

    world = type("Faulty", (Market,), {method: faulty, "events": (Bought, Weighed)})()
    with pytest.warns(UserWarning, match=words):
        run = hortus.testing.run(market(world=world))
    (hold,) = run.waiting
    assert (run.status, run.ticks) == ("paused", 0)
    assert f"{__file__}, line " in hold.message


def test_a_policy_that_gives_no_decision_holds_the_run():
    class Sloppy:
        async def decide(self, observation):
            return {"action": "wait"}

    with pytest.warns(UserWarning, match=r"Sloppy\.decide .* Return a hortus\.Decision"):
        assert hortus.testing.run(market(Sloppy)).status == "paused"


@pytest.mark.parametrize(
    ("decision", "code"),
    [
        (do("steal"), "unknown_action"),
        (do("buy"), "invalid_arguments"),
        (do("buy", shares="one"), "invalid_arguments"),
        (do("buy", shares=1, please=True), "invalid_arguments"),
        (do("buy", shares=99), "cannot_afford"),
        (do("send_message", to="nobody", text="Hello"), "unknown_recipient"),
        (do("send_message", text="x" * 10_001), "invalid_arguments"),
        (do("remember", text="This"), "not_permitted"),
    ],
)
def test_an_agents_mistake_is_a_rejection_that_it_sees(decision, code):
    run = hortus.testing.run(market(scripted(decision), traders=1, max_ticks=2, memory=0))
    result = observations(run, "t0")[1].last_result
    assert (result.status, result.code) == ("rejected", code)
    assert (run.status, run.world_revision) == ("finished", 0)


def test_an_argument_of_the_wrong_type_is_named():
    run = hortus.testing.run(market(scripted(do("wait")), traders=1, max_ticks=1))
    event = next(run.events())
    for parameter, call in [
        ("request_id", lambda: run.trace(event)),
        ("after", lambda: run.events(after=1)),
        ("at", lambda: run.replay("0")),
        ("file", lambda: run.export(None)),
        ("name", lambda: hortus.open(run)),
        ("data_dir", lambda: hortus.open("demo", data_dir=1)),
        ("redis_url", lambda: hortus.open("demo", redis_url=6379)),
    ]:
        with pytest.raises(hortus.InvalidInput, match=f"^{parameter} must be"):
            call()
