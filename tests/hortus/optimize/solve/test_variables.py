"""Named variables and the other keys of a budget: what they mean, and how functions get them."""

import pytest
from msgspec import UNSET

from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Parameters
from hortus.cli.commands.solve import solve
from hortus.optimize.solve.flags import flags_of, keys_of
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.formulation import Call
from hortus.optimize.solve.problem import read_problem

RANGE = {"min": 1, "max": 3}
TWO = {"x": RANGE, "y": RANGE}
KNOWN = {
    "turned": {"parameters": Parameters(("y", "x"), ("gain",)), "arguments": "scalars", "dimension": 2},
    "part": {"parameters": Parameters(("y",))},
    "indexed": {"parameters": Parameters(("x",)), "dimension": 2},
    "array": {"parameters": Parameters(("point",))},
    "unclear": {"parameters": Parameters(("x",))},
    "misspelt": {"parameters": Parameters(("x", "yy")), "arguments": "scalars", "dimension": 2},
    "capital": {"parameters": Parameters(("Y", "X")), "arguments": "scalars", "dimension": 2},
    "old": {"parameters": UNSET},
}


def find(name):
    return Evaluator(evaluator_id=name, function=name, path="model.py", source_hash="", **KNOWN[name])


def formulated(**keys):
    return formulate(read_problem(None, {"objective": "array", "variables": TWO} | keys), find)[0]


@pytest.mark.parametrize(
    ("function", "gets"),
    [("turned", {"y": 2, "x": 1}), ("part", {"y": 2}), ("indexed", None), ("array", None)],
)
def test_a_function_gets_the_variables_by_name_or_else_as_an_array(function, gets):
    assert formulated(objective=function).arguments(Call(function, (1.0, 2.0))) == gets


def test_each_kind_of_variable_starts_in_its_middle():
    variables = {
        "a": RANGE | {"integer": True},
        "b": {"min": 1, "max": 100, "log": True},
        "c": {"choices": [9, 1, 4]},
    }
    problem = formulated(variables=variables)
    assert (problem.start, problem.has_start) == (pytest.approx((2, 10, 4)), False)


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({}, "auto"),
        ({"budget": 9}, "surrogate"),
        ({"budget": 9, "method": "slsqp"}, "SLSQP"),
        ({"noise": 0.01}, "surrogate"),
        ({"variables": {"n": RANGE | {"integer": True}}}, "surrogate"),
    ],
)
def test_the_problem_chooses_the_method(keys, method):
    assert formulated(**keys).method == method


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"objective": "unclear"}, "may mean the variable x or the whole point"),
        ({"objective": "misspelt"}, "takes yy, which is no variable"),
        ({"objective": "capital"}, "takes Y, which is no variable. Did you mean y?"),
        ({"objective": "old"}, "Register it again"),
        ({"variables": {"steel": {"choices": ["a", "b"]}}}, "are not numbers"),
        ({"bounds": [[0, 1]] * 2}, "takes the place of bounds"),
        ({"variables": {"a": {"mn": 1}}}, "Did you mean min?"),
        ({"variables": {"a": [1, 2]}}, "{min = 1, max = 2}"),
        ({"variables": {"a": RANGE, "budget": 100}}, "Move it above"),
        ({"variables": {"a b": RANGE}}, "letters"),
        ({"variables": {"a": {"min": 3, "max": 1}}}, "lower one first"),
        ({"variables": {"a": {"min": 0, "max": 1, "log": True}}}, "above zero"),
        ({"variables": {"a": {"min": 0, "integer": True}}}, "finite min and max"),
        ({"variables": {"a": {"min": 0.2, "max": 0.8, "integer": True}}}, "No whole number"),
        ({"variables": {"a": {"choices": [1, 1.0]}}}, "once"),
        ({"variables": {"a": {"choices": [1, 2], "start": 3}}}, "one of its choices"),
        ({"variables": {"a": {"choices": [1, 2], "min": 1}}}, "no other key"),
        ({"variables": {"a": RANGE | {"integer": True}}, "method": "SLSQP"}, "cannot handle integers"),
        ({"objectives": ["part", "turned"]}, "both objective and objectives"),
        ({"objective": None, "objectives": ["part", "max part"]}, "twice"),
        ({"objective": None, "objectives": ["part", "array"], "sense": "max"}, "Leave out sense"),
        ({"objective": None, "objectives": ["part"] * 4}, "at most 3"),
        ({"budget": 0}, "budget"),
        ({"noise": 5}, "noise"),
        ({"keep_files": ["../*.log"]}, "working directory"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(keys, words):
    with pytest.raises(InvalidInput) as refusal:
        formulated(**keys)
    assert words in str(refusal.value)


def test_flags_carry_every_key_of_a_problem():
    keys = {
        "objectives": ["a", "max b"],
        "constraints": ["c <= 1"],
        "variables": {"größe": {"max": float("inf"), "min": 1e-06}, "s": {"choices": ['a "b"\n', 2, True]}},
        "budget": 5,
        "noise": 0.01,
        "batch": 2,
        "keep_files": ["*.log"],
    }
    parsed = keys_of(solve.make_context("solve", flags_of(keys)).params)
    assert read_problem(None, parsed) == read_problem(None, keys)
