import dataclasses

import hortus
from hortus.worlds.garden import Garden
from tests.hortus.api.scripts import do, kinds, observations, scripted
from tests.hortus.api.shop import BUY, BUYER, Bought, Market, market


def test_active_takes_turns_and_done_ends_the_run():
    class Queue(Market):
        def active(self, state, context):
            return [context.agents[context.tick % 3]]

        def done(self, state):
            return state.price == 104

    run = hortus.testing.run(market(world=Queue(), max_ticks=None))
    assert [event.actor_id for event in run.events() if event.kind == "BOUGHT"] == ["t0", "t1", "t2", "t0"]
    assert (run.status, run.ticks) == ("finished", 4)


def test_ticks_pass_while_nobody_is_active():
    class Closed(Market):
        def active(self, state, context):
            return context.agents if context.tick == 2 else []

    run = hortus.testing.run(market(world=Closed(), max_ticks=4))
    assert (run.status, run.ticks, run.decisions) == ("finished", 4, 3)


def test_end_tick_has_events_of_its_own_and_metrics_follow_them():
    class Inflating(Market):
        def end_tick(self, state, context):
            yield Bought(0)

        def evolve(self, state, event, actor_id):
            state.price += 10 if actor_id == "world" else 1
            return state

        def metrics(self, state):
            return {"price": state.price}

    run = hortus.testing.run(market(world=Inflating(), max_ticks=2))
    assert [tuple(row.values()) for row in run.table("metrics")] == [(0, "price", 113), (1, "price", 126)]
    assert run.replay(at=3).state.price == 103


def test_several_policies_share_a_run():
    @dataclasses.dataclass
    class Bulk:
        shares: int

        async def decide(self, observation):
            return do("buy", shares=self.shares)

    class Idle:
        async def decide(self, observation):
            return do("wait")

    policies = {"one": BUYER, "two": Bulk(2), "three": Bulk(3), "idle": Idle, "uri": "fake://"}
    agents = [hortus.Agent(name, policy=policy) for name, policy in policies.items()]
    run = hortus.testing.run(hortus.RunSpec(world=Market(), agents=agents, max_ticks=1))
    shares = {name: (1000 - cash) // 100 for name, cash in run.state.cash.items()}
    assert shares == {"one": 1, "two": 2, "three": 3, "idle": 0, "uri": 0}


def test_an_agent_sees_its_instructions_its_tools_and_its_own_past():
    run = hortus.testing.run(market(traders=1, max_ticks=4, instructions="Trade with care.", history=2))
    last = observations(run, "t0")[-1]
    assert (last.instructions, last.view) == ("Trade with care.", {"price": 103, "cash": 697})
    assert [tool.name for tool in last.tools] == ["buy", "send_message", "remember", "wait"]
    assert ([event.payload["cost"] for event in last.recent], last.omitted.recent) == ([101, 102], 1)


def test_in_free_mode_any_change_makes_a_call_stale_unless_the_world_names_keys():
    class Apart(Market):
        def depends_on(self, state, action, actor_id):
            return [actor_id]

        def touches(self, state, event, actor_id):
            return [actor_id]

    def codes(world):
        run = hortus.testing.run(market(scripted(BUY), world=world, mode="free", max_ticks=3))
        return {row["code"] for row in run.table("decisions")}

    assert codes(Market()) == {None, "stale_decision"}
    assert codes(Apart()) == {None}


def test_a_hundred_free_agents_with_uneven_latency_all_make_progress():
    policies = [hortus.FakeModel(latency_ms=10 * step, jitter_ms=20) for step in range(5)]
    agents = [hortus.Agent(f"a{i}", policy=policies[i % 5]) for i in range(100)]
    run = hortus.testing.run(hortus.RunSpec(world=Garden(), agents=agents, mode="free", max_ticks=10))
    decisions = run.to_pandas("decisions")
    assert decisions[decisions.status == "ok"].actor_id.nunique() == 100
    assert (decisions.code == "stale_decision").sum() < 0.1 * len(decisions)
    assert "MOVE_OK" in kinds(run)
