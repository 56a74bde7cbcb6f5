"""A world with phases offers only the actions of the phase."""

import pytest

import hortus
import hortus.testing
from tests.hortus.api.scripts import do, observations, scripted


class Speak(hortus.Action): ...


class Vote(hortus.Action): ...


class Dawned(hortus.Event): ...


class Council(hortus.World[int]):
    actions, events = (Speak, Vote), (Dawned,)

    def initial(self, context):
        return 0

    def observe(self, state, actor_id):
        return state

    def act(self, state, action, context):
        return []

    def end_tick(self, state, context):
        return [Dawned()]

    def evolve(self, state, event, actor_id):
        return state + 1


class Phased(Council):
    def available(self, state, actor_id):
        return [[], [Speak], [Vote]][state % 3]


def play(world, policy="random://"):
    agent = hortus.Agent("a", policy=policy, messages=False, memory=0)
    return hortus.testing.run(hortus.RunSpec(world=world, agents=[agent], max_ticks=3))


def offered(run):
    return [[tool.name for tool in seen.tools] for seen in observations(run, "a")]


def test_only_the_actions_of_the_phase_are_offered_and_the_others_are_rejected():
    run = play(Phased())
    assert offered(run) == [["wait"], ["speak", "wait"], ["vote", "wait"]]
    assert [row["action"] for row in run.table("decisions")] == ["wait", "speak", "vote"]
    codes = [row["code"] for row in play(Phased(), scripted(do("vote"))).table("decisions")]
    assert codes == ["not_available", "not_available", None]


def test_a_wrong_answer_in_mid_run_holds_it_at_the_method():
    class Slipping(Council):
        def available(self, state, actor_id):
            return ["vote"] if state else [Speak]

    with pytest.warns(UserWarning, match=r"Slipping.available gave \['vote'\]. Return a list of classes"):
        assert play(Slipping()).status == "paused"


class WithAField(Council):
    available: int = 5


class WithAHelper(Council):
    def available(self, state):
        return state < 2


class WithAList(Council):
    def available(self, state, actor_id):
        return ["tea"] * (state + 1)

    def metrics(self, state):
        return {"teas": len(self.available(state, "ann"))}


class WithAStock(Council):
    def available(self, state, item):
        return {"tea": 3}[item]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("world", [WithAField, WithAHelper, WithAList, WithAStock])
def test_a_field_or_a_helper_of_that_name_goes_on_working(world):
    assert offered(play(world())) == [["speak", "vote", "wait"]] * 3


def test_a_method_that_gives_names_in_place_of_classes_is_pointed_out():
    class Naming(Council):
        def available(self, state, actor_id):
            return ["speak"]

    with pytest.warns(UserWarning, match="and not action classes"):
        play(Naming())


LATE = {0: [], 1: [Speak], 2: [Vote]}


def test_a_table_whose_first_phase_is_empty_is_the_hook():
    class Late(Council):
        def available(self, state, player):
            return LATE[state]

    assert offered(play(Late())) == [["wait"], ["speak", "wait"], ["vote", "wait"]]


class Listing(Council):
    def available(self, state, actor_id):
        return [Vote] * state

    def metrics(self, state):
        return {"votes": len(self.available(state, "ann"))}


def test_a_method_that_may_be_a_helper_limits_nothing_until_it_is_annotated():
    class Annotated(Listing):
        def available(self, state, actor_id) -> list[type[hortus.Action]]:
            return super().available(state, actor_id)

    with pytest.warns(UserWarning, match="annotate it with"):
        assert offered(play(Listing()))[0] == ["speak", "vote", "wait"]
    assert offered(play(Annotated()))[0] == ["wait"]
