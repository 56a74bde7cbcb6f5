import pytest
from msgspec import Struct

import hortus


class State(Struct):
    pass


class Hall(hortus.World[State]):
    def initial(self, context):
        return State()

    def observe(self, state, actor_id):
        return {}


class HallWithTurns(Hall):
    def active(self, state, context):
        return context.agents[1:]


@pytest.mark.parametrize("world", [Hall(), HallWithTurns()], ids=repr)
def test_a_free_run_buys_no_decision_that_it_has_no_room_for(world):
    agents = [hortus.Agent(f"a{seat}", policy="fake://?jitter_ms=5") for seat in range(7)]
    run = hortus.testing.run(hortus.RunSpec(world=world, agents=agents, mode="free", max_ticks=4))

    assert [row["status"] for row in run.table("decisions")] == ["ok"] * 28
