"""The method `surrogate` and the rules of a budget, over one plain function of named variables."""

import math

import numpy as np
import pytest

from contracts.evaluators import Evaluator, Parameters
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.formulation import Call, Point, Result, front_of, without_twins
from hortus.optimize.solve.problem import read_problem
from hortus.optimize.solve.strategies import Landscape, MissingOutput, search

UNIT = {"min": 0, "max": 1}
CAN = {"radius": {"min": 1, "max": 20}, "height": {"min": 1, "max": 40}}
LEAST_AREA = 6 * math.pi * (500 / math.pi) ** (2 / 3)


class Bench:
    """A search of `function`, which is called `sim`. `earlier` are points that it gets as data."""

    def __init__(self, function, variables, *constraints, earlier=(), **keys):
        self._function, self.batches = function, []
        evaluator = Evaluator(
            evaluator_id="sim",
            function="sim",
            arguments="scalars",
            parameters=Parameters(tuple(variables)),
            path="sim.py",
            source_hash="",
        )
        keys = ({} if "objectives" in keys else {"objective": "sim.f"}) | {"budget": 60} | keys
        written = read_problem(None, {"variables": variables, "constraints": list(constraints), **keys})
        self.problem = formulate(written, lambda name: evaluator)[0]
        self.landscape = Landscape(self.problem, self._evaluate, budget=written.budget)
        self.landscape.add_earlier({Call("sim", x): self._result(Call("sim", x)) for x in earlier})
        self.outcome = search(self.landscape)
        self.xs = [call.x for batch in self.batches for call in batch]
        self.found = self.problem.named(self.outcome.x) if self.outcome.x else None

    def _evaluate(self, calls):
        self.batches.append(calls)
        return list(map(self._result, calls))

    def _result(self, call):
        try:
            return Result(self._function(**self.problem.arguments(call)))
        except ValueError as error:
            return Result(failure=str(error))


def can(radius, height):
    return {"f": 2 * math.pi * radius * (radius + height), "volume": math.pi * radius**2 * height}


def noisy(function, level):
    rng = np.random.default_rng(0)
    return lambda **at: {key: value * (1 + level * rng.normal()) for key, value in function(**at).items()}


@pytest.mark.parametrize("relation", [">=", "=="])
def test_it_converges_within_a_small_budget(relation):
    bench = Bench(can, CAN, f"sim.volume {relation} 1000", budget=50)
    assert bench.outcome.success
    assert bench.outcome.objective == pytest.approx(LEAST_AREA, rel=1e-5)
    assert len(set(bench.xs)) == len(bench.xs) <= 50
    assert (bench.outcome.idle, bench.outcome.noise) == ((), None)


def test_it_stops_by_itself_once_other_starts_confirm_the_optimum():
    assert len(Bench(can, CAN, "sim.volume >= 1000", budget=1000).xs) < 100


@pytest.mark.parametrize(("unit", "limit"), [(1e-12, 1000), (1e9, 1000), (1e-12, 0), (1e9, 0)])
def test_a_constraint_may_have_any_unit(unit, limit):
    def scaled(**at):
        return {"f": can(**at)["f"], "g": unit * (can(**at)["volume"] - 1000 + limit)}

    outcome = Bench(scaled, CAN, f"sim.g >= {unit * limit}", budget=40).outcome
    assert outcome.feasible
    assert outcome.objective == pytest.approx(LEAST_AREA, rel=1e-4)


def test_a_spent_budget_is_no_success_and_a_larger_one_goes_on_along_the_same_path():
    short, long = (Bench(can, CAN, "sim.volume >= 1000", budget=budget) for budget in (7, 20))
    assert (short.outcome.success, short.outcome.is_done, short.outcome.feasible) == (False, True, True)
    assert short.xs == long.xs[:7]


def test_a_budget_that_finds_nothing_feasible_is_not_done():
    outcome = Bench(can, CAN, "sim.volume >= 1e9", budget=10).outcome
    assert (outcome.success, outcome.is_done, "higher budget" in outcome.message) == (False, False, True)


def test_a_named_method_keeps_the_budget_too():
    bench = Bench(can, CAN, "sim.volume >= 1000", method="SLSQP", budget=5)
    assert (len(bench.xs), bench.outcome.success, bench.outcome.is_done) == (5, False, True)


def test_integers_logarithms_and_choices_are_searched_together():
    def part(teeth, gap, steel, sheet):
        assert (type(teeth), sheet in (0.5, 0.8, 2)) == (int, True)
        price, best_gap = {"S235": (3, -3), "S355": (1, -5), "alu": (2, -4)}[steel]
        return {
            "f": price + (teeth - 21.3) ** 2 / 10 + (math.log10(gap) - best_gap) ** 2 + (sheet - 0.7) ** 2
        }

    variables = {
        "teeth": {"min": 17, "max": 28, "integer": True},
        "gap": {"min": 1e-6, "max": 1e-2, "log": True},
        "steel": {"choices": ["S235", "S355", "alu"], "start": "S235"},
        "sheet": {"choices": [2, 0.5, 0.8]},
    }
    found = Bench(part, variables, budget=100).found
    assert found == {"teeth": 21, "gap": pytest.approx(1e-5, rel=0.05), "steel": "S355", "sheet": 0.8}


@pytest.mark.parametrize(
    "variable", [{"choices": ["a", "bb", "ccc"]}, {"choices": ["ccc"]}, {"choices": [1, 100]}]
)
def test_a_search_ends_when_it_has_run_out_of_points(variable):
    bench = Bench(lambda kind: {"f": -len(str(kind))}, {"kind": variable})
    assert (bench.outcome.success, bench.outcome.objective) == (True, -3)


def test_variables_need_no_bounds():
    bench = Bench(lambda a, b: {"f": (a - 300) ** 2 + (b + 2) ** 2}, {"a": {"min": 0}, "b": {}})
    assert bench.outcome.x == pytest.approx((300, -2), abs=1e-2)


def test_it_slides_along_the_edge_of_failures_from_a_start_that_fails():
    def fragile(a, b):
        if a > 0.4:
            raise ValueError("no mesh")
        return {"f": 1 + (a - 0.8) ** 2 + (b - 0.3) ** 2}

    bench = Bench(fragile, {"a": UNIT, "b": UNIT})
    assert bench.outcome.objective == pytest.approx(1.16, rel=5e-3)
    # About half fail, give or take with the seed. Of random points, 60% would.
    assert sum(a > 0.4 for a, _ in bench.xs) < 0.6 * len(bench.xs)


def test_it_says_so_if_every_point_fails():
    assert "points tried failed" in Bench(lambda a: {"f": math.sqrt(-1)}, {"a": UNIT}).outcome.message


def test_a_batch_is_proposed_at_once():
    bench = Bench(can, CAN, "sim.volume >= 1000", batch=4, budget=47)
    assert bench.outcome.objective == pytest.approx(LEAST_AREA, rel=1e-3)
    assert len(bench.xs) == 47
    assert max(map(len, bench.batches)) == 4 > len(bench.batches) / 5


@pytest.mark.parametrize("declared", [0.002, None])
@pytest.mark.parametrize("relation", [">=", "=="])
def test_noise_is_smoothed_and_is_reported_unless_it_was_declared(declared, relation):
    bench = Bench(noisy(can, 0.002), CAN, f"sim.volume {relation} 1000", noise=declared)
    truth = can(**bench.found)
    assert bench.outcome.feasible
    assert (truth["f"], truth["volume"]) == pytest.approx((LEAST_AREA, 1000), rel=0.01)
    assert bench.outcome.noise is None if declared else 2e-4 < bench.outcome.noise < 1e-2


def test_auto_reports_noise_too():
    assert Bench(noisy(can, 1e-4), CAN, "sim.volume >= 1000", budget=None).outcome.noise > 1e-5


@pytest.mark.parametrize("method", ["surrogate", "auto", "SLSQP"])
def test_a_variable_with_no_effect_is_named(method):
    variables = CAN | {"colour": UNIT}
    bench = Bench(lambda colour, **at: can(**at), variables, "sim.volume >= 1000", method=method, budget=200)
    assert bench.outcome.idle == ("colour",)


def test_a_variable_that_has_no_effect_at_the_start_only_is_not_named():
    variables = {"a": {"min": -1, "max": 1}, "b": {"min": -1, "max": 1}}
    assert Bench(lambda a, b: {"f": a * b}, variables).outcome.idle == ()


def test_earlier_points_give_the_start_and_save_evaluations():
    earlier = Bench(can, CAN, "sim.volume >= 900", method="auto", budget=None).xs
    bench = Bench(can, CAN, "sim.volume >= 1000", earlier=earlier, budget=6)
    assert bench.outcome.objective == pytest.approx(LEAST_AREA, rel=1e-3)
    assert not set(bench.xs) & set(earlier)


def test_two_objectives_give_a_front_from_end_to_end():
    def pair(a, b):
        return {"f": a, "gain": math.sqrt(a) - (b - 0.3) ** 2}

    bench = Bench(
        pair, {"a": UNIT, "b": UNIT}, "sim.f >= 0.1", objectives=["sim.f", "max sim.gain"], budget=50
    )
    front = np.array([point.x for point in front_of(bench.landscape.seen.values())])
    assert bench.outcome.is_done
    assert np.median(np.abs(front[:, 1] - 0.3)) < 0.01
    assert np.diff([0.1, *front[:, 0], 1]).max() < 0.12


def test_three_objectives_give_a_front_with_an_inside():
    def corners(a, b):
        return {"f": a**2 + b**2, "g": (a - 1) ** 2 + b**2, "h": a**2 + (b - 1) ** 2}

    bench = Bench(corners, {"a": UNIT, "b": UNIT}, objectives=["sim.f", "sim.g", "sim.h"])
    front = [point.x for point in front_of(bench.landscape.seen.values())]
    assert sum(min(a, b, 1 - a - b) > 0.1 for a, b in front) >= 4


@pytest.mark.parametrize("method", ["surrogate", "auto", "differential_evolution"])
def test_a_list_is_constrained_whole_even_if_the_start_fails(method):
    def listed(a, b):
        if (a, b) == (0.5, 0.5):
            raise ValueError("singular")
        return {"f": a + b, "g": [0.2 - a, -1, 0.7 - b]}

    bench = Bench(listed, {"a": UNIT, "b": UNIT}, "sim.g <= 0", method=method, budget=2000)
    assert bench.outcome.x == pytest.approx((0.2, 0.7), abs=1e-4)


def test_a_list_that_changes_its_length_fails_the_point():
    bench = Bench(lambda a: {"f": a, "g": [-1, -1] if a > 0.2 else [-1, -1, 5]}, {"a": UNIT}, "sim.g <= 0")
    assert bench.outcome.x[0] > 0.2


def test_a_missing_output_is_refused_at_the_first_point():
    with pytest.raises(MissingOutput, match=r"Did you mean sim\.volume"):
        Bench(can, CAN, "sim.volum >= 1")


@pytest.mark.parametrize("method", ["surrogate", "auto"])
def test_a_steep_function_is_not_taken_for_a_noisy_one(method):
    def steep(a, b):
        return {"f": math.sqrt(a) + (math.log10(b) + 8) ** 2, "g": 1e12 * (2e-8 - b), "never": 1}

    variables = {"a": UNIT, "b": {"min": 1e-10, "max": 1, "log": True}}
    assert Bench(steep, variables, "sim.g <= 0", "sim.never <= 0", method=method).outcome.noise is None


def test_auto_pays_little_for_a_bound_that_changes_nothing():
    earlier = Bench(can, CAN, "sim.volume >= 1000", method="auto", budget=None).xs
    wider = CAN | {"height": {"min": 1, "max": 41}}
    bench = Bench(can, wider, "sim.volume >= 1000", earlier=earlier, method="auto", budget=None)
    assert bench.outcome.success
    assert len(bench.xs) < len(earlier) / 2


@pytest.mark.parametrize("declared", [0.01, None])
@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1])
def test_noise_does_not_excuse_a_constraint_in_small_units(unit, declared):
    lift = noisy(lambda t, r: {"f": -t * r}, 0.01)

    def slot(t, r):
        return lift(t=t, r=r) | {"overlap": (t + r - 20) * unit}

    variables = {name: {"min": 18, "max": 30} for name in "tr"}
    outcome = Bench(slot, variables, "sim.overlap <= 0", noise=declared, budget=20).outcome
    assert (outcome.success, outcome.feasible) == (False, False)


def test_an_equality_with_zero_may_have_a_large_unit():
    def balanced(**at):
        return {"f": can(**at)["f"], "balance": 1e12 * (can(**at)["volume"] - 1000) + 0.01}

    outcome = Bench(balanced, CAN, "sim.balance == 0").outcome
    assert outcome.success
    assert outcome.objective == pytest.approx(LEAST_AREA, rel=1e-5)


@pytest.mark.parametrize("level", [0, 0.01])
@pytest.mark.parametrize(
    ("method", "budget"), [("COBYQA", None), ("SLSQP", 20), ("auto", 9), ("surrogate", 8)]
)
def test_noise_is_reported_however_the_search_ends(method, budget, level):
    bowl = noisy(lambda a, b: {"f": (a - 1) ** 2 + (b - 2) ** 2 + 3}, level)
    variables = {name: {"min": -3, "max": 3} for name in "ab"}
    assert bool(Bench(bowl, variables, method=method, budget=budget).outcome.noise) == bool(level)


def test_it_says_that_it_cannot_notice_noise_over_integers_alone():
    bench = Bench(lambda n: {"f": (n - 3) ** 2}, {"n": {"min": 1, "max": 9, "integer": True}})
    assert "noise cannot be noticed" in bench.outcome.message


def test_a_front_leaves_out_a_member_that_differs_only_in_the_sixth_digit():
    first, twin, other = (Point((a,), costs=(a, -a)) for a in (1, 1.000002, 1.001))
    assert without_twins([first, twin, other]) == [first, other]
