"""The searches, over plain functions. Each problem is of a kind that misleads SciPy's defaults."""

import math
import random

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize

from contracts.errors import InvalidInput
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import METHODS, Call, Constraint, Formulation, Result
from hortus.optimize.solve.strategies import Landscape, local_search, search

CONSTRAINED = [name for name, abilities in METHODS.items() if abilities.constraints]
BOX = ((-5.0, 5.0), (-5.0, 5.0))
OPEN = ((None, None), (None, None))


class Bench:
    """A search. Each function is an evaluator, or with a part a pair of both."""

    def __init__(self, objective, *constraints, start=(0.0, 0.0), bounds=BOX, **settings):
        self.functions, self.batches = {}, []
        problem = Formulation(
            objective=self._output(objective),
            constraints=tuple(Constraint(self._output(f), *rest) for f, *rest in constraints),
            start=start,
            bounds=bounds,
            **settings,
        )
        self.outcome = search(Landscape(problem, self._evaluate))
        self.calls = [call for batch in self.batches for call in batch]

    def _output(self, given):
        function, part = given if isinstance(given, tuple) else (given, None)
        name = function.__name__.replace("<lambda>", f"f{len(self.functions)}")
        self.functions[name] = function
        return Output(name, part)

    def _evaluate(self, calls):
        self.batches.append(calls)
        return [self._result(self.functions[name], x) for name, x in calls]

    def _result(self, function, x):
        try:
            given = function(x)
        except (ValueError, OverflowError) as error:
            return Result(failure=str(error))
        if isinstance(given, float) and not math.isfinite(given):
            return Result(failure="not finite")
        return Result(*given) if isinstance(given, tuple) else Result(given)

    def assert_found(self, x, within=1e-3):
        assert self.outcome.success, self.outcome
        assert self.outcome.x == pytest.approx(x, abs=within)
        assert self.outcome.max_violation <= 1e-5

    def assert_failed(self, words):
        assert not self.outcome.success, self.outcome
        assert words in self.outcome.message


def banana(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def bowl(x):
    return 3 + (x[0] - 1) ** 2 + 2 * (x[1] + 2) ** 2


def first(x):
    return x[0]


def total(x):
    return x[0] + x[1]


@pytest.mark.parametrize("method", CONSTRAINED)
def test_an_inequality_and_an_equality_are_kept(method):
    Bench(bowl, (first, ">=", 2.5), (total, "==", 1), method=method).assert_found([2.5, -1.5])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_maximises(method):
    bounds = BOX if METHODS[method].bounds else OPEN
    Bench(lambda x: -bowl(x), sense="max", method=method, bounds=bounds).assert_found([1, -2])


@pytest.mark.parametrize("method", CONSTRAINED)
def test_no_call_is_made_twice_or_outside_the_bounds(method):
    bench = Bench(bowl, (total, "<=", 9), start=(4.0, 3.0), bounds=((2.0, 4.0), (3.0, 3.0)), method=method)
    bench.assert_found([2, 3])
    assert len(set(bench.calls)) == len(bench.calls)
    assert all(2 <= x[0] <= 4 and x[1] == 3 for _, x in bench.calls)


@pytest.mark.parametrize("method", ["auto", "differential_evolution"])
def test_the_seed_decides_the_path(method):
    one, again, other = (Bench(bowl, method=method, seed=seed).calls for seed in (1, 1, 2))
    assert one == again != other


def test_differences_for_the_objective_and_the_constraints_come_in_one_batch():
    bench = Bench(lambda x: sum(v * v for v in x), (first, ">=", 1), start=(2.0,) * 6, bounds=OPEN * 3)
    assert [len(batch) for batch in bench.batches[:2]] == [2, 12]


def test_a_method_that_always_wants_slopes_gets_them_in_the_batch_of_its_point():
    assert [len(batch) for batch in Bench(bowl, method="L-BFGS-B").batches[:4]] == [1, 2, 3, 3]


@pytest.mark.parametrize("method", ["auto", "SLSQP"])
def test_noise_does_not_pass_for_an_optimum(method):
    def noisy(x):
        return bowl(x) + random.Random(str(x)).gauss(0, 1e-6)

    Bench(noisy, bounds=OPEN, method=method).assert_found([1, -2], within=0.02)


def test_a_generation_comes_in_one_batch():
    bench = Bench(bowl, (first, ">=", 2), method="differential_evolution")
    assert max(map(len, bench.batches)) >= 2 * 25


def test_a_function_that_gives_its_gradient_is_not_differenced():
    def smooth(x):
        return bowl(x), [2 * (x[0] - 1), 4 * (x[1] + 2)]

    bench = Bench(smooth, (first, ">=", 2), method="SLSQP")
    bench.assert_found([2, -2])
    assert {call.evaluator for call in bench.batches[1]} == {"first"}


def test_auto_survives_a_wrong_gradient():
    Bench(lambda x: (bowl(x), [-2 * (x[0] - 1), -4 * (x[1] + 2)]), bounds=OPEN).assert_found([1, -2])


def test_several_outputs_cost_one_call():
    def analyse(x):
        return {"mass": bowl(x), "stress": x[0]}

    bench = Bench((analyse, "mass"), ((analyse, "stress"), ">=", 2))
    bench.assert_found([2, -2])
    assert len(bench.calls) == len({call.x for call in bench.calls})


def test_an_output_that_is_not_there_is_the_users_mistake():
    with pytest.raises(InvalidInput, match=r"Did you mean f0\.stress"):
        Bench((lambda x: {"mass": 1.0, "stress": 2.0}, "stres"))


def test_auto_solves_a_badly_scaled_problem():
    def cost(x):
        return 1e9 * ((x[0] / 3e5 - 1) ** 2 + (x[1] / 2e-4 - 1) ** 2 + 1)

    bench = Bench(cost, start=(1e5, 5e-4), bounds=((1e4, 1e6), (1e-5, 1e-3)))
    assert bench.outcome.success
    assert bench.outcome.x == pytest.approx([3e5, 2e-4], rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_auto_looks_beyond_the_nearest_valley_and_claims_no_more(seed):
    bench = Bench(lambda x: (x[0] ** 2 - 9) ** 2 + 5 * x[0] + x[1] ** 2, start=(3.0, 1.0), seed=seed)
    bench.assert_found([-3.067, 0], within=1e-2)
    assert "local" in bench.outcome.message


def test_auto_is_not_misled_by_an_objective_that_starts_near_zero():
    Bench(lambda x: bowl(x) - 12 + 1e-13, bounds=OPEN).assert_found([1, -2])


def test_auto_copes_with_an_equality_that_repeats_another():
    Bench(bowl, (total, "==", 2), (lambda x: 2 * total(x), "==", 4)).assert_found([3, -1])


def test_auto_copes_with_a_kink():
    Bench(lambda x: 1 + abs(x[0] - 1) + 3 * abs(x[1] + 2), bounds=OPEN).assert_found([1, -2])


@pytest.mark.parametrize("method", ["auto", "SLSQP", "trust-constr"])
@pytest.mark.parametrize(
    "blur",
    [lambda v: round(v, 6), lambda v: round(v, 3), lambda v: float(np.float32(v)), lambda v: v * 1e-9],
    ids=["six decimals", "three decimals", "float32", "tiny"],
)
def test_rounded_or_tiny_output_still_leads_to_the_optimum(method, blur):
    Bench(lambda x: blur(bowl(x)), start=(0.3, 0.7), bounds=OPEN, method=method).assert_found([1, -2], 0.05)


def test_a_rounded_objective_is_noticed_although_a_constraint_moved_the_start():
    bench = Bench(lambda x: round(bowl(x), 4), (first, ">=", 2), bounds=OPEN)
    bench.assert_found([2, -2], 0.02)


def test_a_rounded_constraint_is_kept():
    bench = Bench(bowl, (lambda x: round(total(x), 5), ">=", 2), bounds=OPEN)
    bench.assert_found([3, -1], 0.02)


@pytest.mark.parametrize("method", ["auto", "SLSQP", "COBYQA", "Nelder-Mead"])
def test_a_start_on_a_plateau_is_no_success(method):
    Bench(lambda x: round(bowl(x), -3), bounds=OPEN, method=method).assert_failed("rounded")


@pytest.mark.parametrize("method", ["auto", "SLSQP", "COBYQA"])
def test_a_start_at_the_optimum_is_a_success(method):
    Bench(bowl, start=(1.0, -2.0), method=method).assert_found([1, -2])
    Bench(banana, (first, ">=", 1.5), start=(1.5, 2.25), method=method).assert_found([1.5, 2.25])


@pytest.mark.parametrize("method", ["auto", "SLSQP", "COBYQA", "differential_evolution"])
def test_contradictory_constraints_are_named(method):
    bench = Bench(banana, (first, ">=", 2), (first, "<=", 1), method=method)
    bench.assert_failed("contradict")
    assert bench.outcome.max_violation >= 0.5
    assert len({call.x for call in bench.calls}) < 4000


@pytest.mark.parametrize("method", ["auto", "SLSQP"])
@pytest.mark.parametrize("least", [1.5, 2])
def test_contradictory_constraints_are_given_up_soon(method, least):
    bench = Bench(banana, (first, ">=", least), (first, "<=", 1), bounds=OPEN, method=method)
    bench.assert_failed("contradict")
    assert len({call.x for call in bench.calls}) < 800


def test_a_constraint_that_is_never_met_is_named():
    Bench(bowl, (first, ">=", 9)).assert_failed("first >= 9 (it is 5)")


@pytest.mark.parametrize("constraints", [(), [(first, ">=", 1)]])
def test_an_objective_with_no_floor_is_no_success(constraints):
    bench = Bench(total, *constraints, bounds=OPEN)
    bench.assert_failed("without limit")
    assert len({call.x for call in bench.calls}) < 200


@pytest.mark.parametrize(
    ("objective", "optimum"),
    [
        (lambda x: 1e9 + bowl(x), [1, -2]),
        (lambda x: 1e6 + banana(x), [1, 1]),
        (lambda x: 1 + (x[0] / 1e6 - 2) ** 2 + (x[1] - 3) ** 2, [2e6, 3]),
        (lambda x: bowl([x[0], round(x[1], 3)]), [1, -2]),
        (lambda x: bowl(x) + 0 * math.sqrt(x[1] + 1), [1, -1]),
    ],
    ids=["a large constant", "and a valley", "a large variable", "a rounded input", "an edge of failures"],
)
def test_auto_goes_on_where_slsqp_stops_short(objective, optimum):
    outcome = Bench(objective, bounds=OPEN).outcome
    assert outcome.success
    assert outcome.x == pytest.approx(optimum, rel=0.02)


def test_auto_leaves_a_saddle_that_its_start_leads_to():
    bench = Bench(lambda x: (x[0] - 1) ** 2 + (x[1] ** 2 - 1) ** 2, bounds=OPEN)
    assert bench.outcome.success
    assert bench.outcome.objective == pytest.approx(0, abs=1e-8)


def test_auto_leaves_a_corner_at_which_a_product_is_flat():
    Bench(math.prod, (total, "<=", 10), sense="max", bounds=((0.0, None),) * 2).assert_found([5, 5])


@pytest.mark.parametrize(("sense", "optimum"), [("min", [-1, -1]), ("max", [1, 1])])
@pytest.mark.parametrize("start", [(2.0, 2.0), (-2.0, -2.0)])
def test_auto_does_not_take_the_worst_point_of_a_circle_for_the_best(sense, optimum, start):
    circle = (lambda x: x[0] ** 2 + x[1] ** 2, "==", 2)
    Bench(total, circle, sense=sense, start=start, bounds=OPEN).assert_found(optimum)


def test_a_named_method_is_said_to_be_taken_at_its_word():
    assert Bench(bowl, method="SLSQP").outcome.message.startswith("SLSQP takes this feasible point for")


@pytest.mark.parametrize("method", CONSTRAINED)
def test_a_function_that_always_fails_costs_few_points(method):
    bench = Bench(lambda x: math.sqrt(-1), (first, ">=", 1), method=method)
    bench.assert_failed("failed")
    assert bench.outcome.x is None
    assert len({call.x for call in bench.calls}) < 100


@pytest.mark.parametrize("method", ["auto", "SLSQP", "COBYQA", "differential_evolution"])
def test_a_search_steps_back_from_where_a_function_fails(method):
    bench = Bench(bowl, (lambda x: math.sqrt(x[1] + 2.5), ">=", 0.1), start=(4.0, 4.0), method=method)
    bench.assert_found([1, -2])


def test_auto_starts_elsewhere_if_the_start_fails():
    Bench(lambda x: x[0] - math.log(x[0]) + x[1] ** 2).assert_found([1, 0])


def test_a_named_method_that_stops_short_is_no_success():
    """The slope along the second variable is too slight for SLSQP's tolerance, though much is to be gained there."""
    bench = Bench(
        lambda x: 1 + x[0] ** 2 + (x[1] / 1e4 - 1) ** 2, start=(1.0, 1.0), bounds=OPEN, method="SLSQP"
    )
    bench.assert_failed("a short check found a better point")
    assert bench.outcome.objective < 1.9


@pytest.mark.parametrize(
    ("objective", "start", "least"), [(total, (1.0, 1.0), -2), (first, (2.0, 0.0), -(2**0.5))]
)
def test_a_named_method_that_stops_at_the_top_of_a_circle_is_no_success(objective, start, least):
    circle = (lambda x: x[0] ** 2 + x[1] ** 2, "==", 2)
    bench = Bench(objective, circle, start=start, bounds=OPEN, method="SLSQP")
    bench.assert_failed("a short check found a better point")
    assert bench.outcome.objective == pytest.approx(least, rel=1e-3)


def test_the_check_of_a_true_optimum_costs_a_few_points_for_each_variable():
    def cost(x):
        return sum((v - 1) ** 2 * (place + 1) / 10 + (v - 1) ** 4 / 10 for place, v in enumerate(x))

    def room(x):
        return 6 - sum(v * v for v in x)

    plain = scipy.optimize.minimize(cost, [0.0] * 10, constraints={"type": "ineq", "fun": room})
    bench = Bench(cost, (room, ">=", 0), start=(0.0,) * 10, bounds=OPEN * 5, method="SLSQP")
    bench.assert_found(plain.x)
    assert len({call.x for call in bench.calls}) <= plain.nfev + 5 * 10


def test_an_error_in_scipy_is_a_message(monkeypatch):
    monkeypatch.setattr(local_search, "minimize", lambda *_, **__: scipy.linalg.inv(np.zeros((2, 2))))
    bench = Bench(bowl, method="BFGS", bounds=OPEN)
    bench.assert_failed("SciPy failed in the method BFGS, with LinAlgError")
    assert bench.outcome.x == (0, 0)


def test_a_jacobian_saves_the_differences():
    def both(x):
        return [bowl(x), total(x)], [[2 * (x[0] - 1), 4 * (x[1] + 2)], [1, 1]]

    bench = Bench((both, 0), ((both, 1), ">=", 2), method="SLSQP")
    bench.assert_found([3, -1])
    assert len(bench.calls) < 12


@pytest.mark.parametrize("start", [(0.1, 0.5, 10.0), (0.5, 0.5, 5.0), (1.0, 1.0, 10.0)])
def test_slsqp_claims_no_success_above_the_optimum_of_a_spring(start):
    """The problem is Belegundu's, as in Arora 1989."""

    def spring(x):
        wire, coil, turns = x
        shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4) or 1e-12) + 1 / (
            5108 * wire**2
        )
        limits = [1 - coil**3 * turns / (71785 * wire**4), shear - 1, 1 - 140.45 * wire / (coil**2 * turns)]
        return {"weight": (turns + 2) * coil * wire**2, "limits": [*limits, (wire + coil) / 1.5 - 1]}

    bounds = (0.05, 2), (0.25, 1.3), (2, 15)
    bench = Bench(
        (spring, "weight"), ((spring, "limits"), "<=", 0), start=start, bounds=bounds, method="SLSQP"
    )
    assert not bench.outcome.success or bench.outcome.objective == pytest.approx(0.01266523, rel=2e-3)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_record_with_its_jacobian_flattened_stops_the_search_with_the_cause(is_resumed):
    flat, asked = Result([-2, 0, 1, 1, -1, 0]), []

    def evaluate(calls):
        asked.extend(calls)
        return [Result([sum(x) - 2, -x[0]], [[1, 1], [-1, 0]]) if any(x) else flat for _, x in calls]

    whole = Constraint(Output("cons"), "<=", 1)
    problem = Formulation(objective=Output("cons", 0), constraints=(whole,), start=(0.0, 0.0), bounds=BOX)
    landscape = Landscape(problem, evaluate)
    landscape.add_earlier({} if is_resumed else {Call("cons", (0.0, 0.0)): flat})
    with pytest.raises(InvalidInput, match="recorded as one list"):
        search(landscape)
    assert len(asked) <= 3
