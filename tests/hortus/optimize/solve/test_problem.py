"""Problems as people write them, and what becomes of them."""

import pytest

from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Shape
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.problem import MAX_FILE_BYTES, read_problem

CLEAN = 'objective = "cost"\nconstraints = ["gap >= 1.5"]\nbounds = [[-5, 5], [1, inf]]\nmethod = "SLSQP"\n'
KNOWN = {
    "cost": {"dimension": 2, "output": Shape("scalar")},
    "gap": {},
    "early": {"dimension": 1, "dimension_is_minimum": True},
    "analyse": {"output": Shape("dict", keys=("mass", "stress", "tip load"))},
    "margins": {"dimension": 2, "output": Shape("list", size=2)},
}


def find(name):
    return Evaluator(evaluator_id=name, function=name, path="model.py", source_hash="", **KNOWN[name])


def formulated(file=None, **keys):
    return formulate(read_problem(file, keys if file else {"objective": "cost"} | keys), find)[0]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="problem.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("SLSQP", "slsqp"),
        CLEAN.replace("gap >= 1.5", "gap>=1.5"),
        CLEAN.replace("gap >= 1.5", " 15e-1 ≤ gap "),
        CLEAN.replace('"gap >= 1.5"', '"gap >= 1.5", "gap >= 1.50"'),
        CLEAN + 'sense = "Minimize"',
    ],
)
def test_an_untidy_file_means_what_a_clean_one_does(saved, text):
    assert formulated(saved(text)) == formulated(saved(CLEAN))


def test_json_and_flags_mean_what_toml_does(saved):
    text = '\ufeff{"objective": "cost", "constraints": ["gap >= 1.5"], "bounds": [[-5, 5], [1, null]], "tol": null}'
    assert formulated(saved(text, "problem.JSON"), method="SLSQP") == formulated(saved(CLEAN))
    assert formulated(saved(CLEAN), bounds=[["-5", "5"], ["1", "inf"]]) == formulated(saved(CLEAN))


def test_the_start_lies_within_the_bounds():
    assert formulated(bounds=[[2, 4], [1, None]]).start == (3, 1)
    assert formulated(bounds=[[2, 4], [1, None]], x0=[9, 9]).start == (4, 9)
    assert formulated().start == (0, 0)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("analyse.stress<=2", ["analyse.stress <= 2"]),
        ("analyse.tip load == -1e3", ["analyse.tip load == -1000"]),
        ("margins[1] >= 0", ["margins[1] >= 0"]),
        ("margins >= 0", ["margins >= 0"]),
        ("1 <= early <= 2", ["early >= 1", "early <= 2"]),
    ],
)
def test_constraints(written, meant):
    assert list(map(str, formulated(constraints=[written]).constraints)) == meant


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"objective": None, "objectve": "cost"}, "Did you mean objective?"),
        ({"objective": None}, "no objective"),
        ({"objective": "analyse"}, "several numbers"),
        ({"objective": "analyse.stres"}, "Did you mean analyse.stress?"),
        ({"objective": "margins[2]"}, "margins[0], margins[1]"),
        ({"objective": "cost.mass"}, "is no output"),
        ({"objective": "cost + 1"}, "write a function"),
        ({"objective": "gap"}, "x0 or bounds"),
        ({"constraints": ["gap > 1"]}, ">=, <= or =="),
        ({"constraints": ["gap >= 1,5"]}, "then a number"),
        ({"constraints": ["gap >= nan"]}, "then a number"),
        ({"constraints": ["gap"]}, "constraints[0]"),
        ({"constraints": "gap >= 1"}, "list"),
        ({"bounds": [-5, 5]}, "one pair for each variable"),
        ({"bounds": [[5, -5], [0, 1]]}, "lower one first"),
        ({"bounds": [[float("nan"), 1], [0, 1]]}, "bounds[0]"),
        ({"bounds": [[0, 1]], "x0": [0, 0]}, "x0 has length 2, and bounds has length 1"),
        ({"x0": [0, 0, 0]}, "dimension 2, not 3"),
        ({"x0": [0, float("inf")]}, "x0[1]"),
        ({"x0": [0, True]}, "x0[1]"),
        ({"sense": "up"}, "'min' or 'max'"),
        ({"method": "SLSPQ"}, "Did you mean SLSQP?"),
        ({"method": "l-bfgs-b", "constraints": ["gap >= 1"]}, "cannot keep constraints"),
        ({"method": "BFGS", "bounds": [[0, None]] * 2}, "cannot keep bounds"),
        ({"method": "differential-evolution"}, "finite bounds"),
        ({"max_evals": 0}, "max_evals"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(keys, words):
    with pytest.raises(InvalidInput) as refusal:
        formulated(**keys)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.toml", "objective = cost", "line 1"),
        ("p.toml", CLEAN.encode("utf-16"), "UTF-8"),
        ("p.toml", lambda: " " * (MAX_FILE_BYTES + 1), "bytes"),
        ("p.json", "[]", "one object"),
        ("p.json", lambda: "[" * 100_000, "JSON"),
        ("p.json", '{"objective": "cost", "objective": "gap"}', "twice"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(saved, name, content, words):
    with pytest.raises(InvalidInput, match=f"{name}.*{words}"):
        formulated(saved(content() if callable(content) else content, name))
