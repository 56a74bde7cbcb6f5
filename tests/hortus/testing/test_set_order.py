import pytest

import hortus
from hortus.testing import NotDeterministic
from tests.hortus.testing.tally import Added, State, Tally, spec

SIDES = list({"heads", "tails"})
BONUS = 1


class FirstOfTwo(Tally):
    def act(self, state, action, context):
        return [Added(1, {"heads", "tails"}.pop() if context.tick == 1 else "")]


class OrderedOnImport(Tally):
    def act(self, state, action, context):
        return [Added(1, context.rng.choice(SIDES))]


class Viewing(Tally):
    def observe(self, state, actor_id):
        return {"others": list({"x": 1, "y": 2, "z": 3}.keys() - {"z"})}


class Beginning(Tally):
    def initial(self, context):
        return State(notes=list(set(context.agents)))


class Evolving(Tally):
    def evolve(self, state, event, actor_id):
        state.notes = list({*state.notes, actor_id})
        return state


class Hashing(Tally):
    def act(self, state, action, context):
        return [Added(hash(context.actor_id) % 2**31)]


class Careful(Tally):
    def act(self, state, action, context):
        print("This is not the child's answer.")
        names, numbers = sorted(set(context.agents) | {"x"}), list({3, 1, 2})
        return [Added(numbers[0] * BONUS, context.rng.choice(names))]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("world", "method", "place"),
    [
        pytest.param(FirstOfTwo, "act", "event 4 ", marks=pytest.mark.smoke),
        (OrderedOnImport, "act", "event 1 "),
        (Viewing, "observe", "event 1 "),
        (Beginning, "initial", "before its first event"),
        (Evolving, "evolve", "event 2 "),
        (Hashing, "act", "event 1 "),
    ],
)
def test_the_order_of_even_a_set_of_two_is_found(world, method, place):
    with pytest.raises(NotDeterministic, match=rf"(?s){place}.*{world.__name__}\.{method} .*order of a set"):
        hortus.testing.run(spec(world(), agents=2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bonus", [1, 2])
def test_sorted_sets_sets_of_numbers_and_patched_constants_pass(bonus, monkeypatch):
    monkeypatch.setitem(globals(), "BONUS", bonus)
    assert hortus.testing.run(spec(Careful(), agents=2)).state.total == 6 * bonus


def test_a_set_in_a_module_that_an_unguarded_script_imports_is_found(project):
    project.write("coins.py", "def toss():\n    return next(iter({'heads', 'tails'}))\n")
    project.write(
        "script.py",
        """
        import coins
        import hortus

        class Tossing(hortus.World[int]):
            def initial(self, context):
                return 0

            def observe(self, state, actor_id):
                return coins.toss()

        hortus.testing.run(hortus.RunSpec(world=Tossing(), agents=[hortus.Agent("a")], max_ticks=1))
        """,
    )
    assert "order of a set" in project.python("script.py", code=1).stderr
