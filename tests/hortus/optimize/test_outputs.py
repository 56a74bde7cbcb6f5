"""The names of outputs, which `evaluate`, `solve` and the shell share."""

import pytest

from contracts.errors import InvalidInput
from hortus.optimize.outputs import Output

REPORT = {"mass": 1.0, "tip load": 2.0, "gaps": [3.0, 4.0], "bar[0]": 5.0}


@pytest.mark.parametrize(
    ("name", "result", "number"),
    [
        ("f", 7.0, 7),
        ("f[0]", 7.0, 7),
        ("f[-1]", [8.0, 9.0], 9),
        ("f.tip load", REPORT, 2),
        ("f.gaps[1]", REPORT, 4),
        ("f.bar[0]", REPORT, 5),
    ],
)
def test_a_name_leads_to_its_number(name, result, number):
    output = Output.named(name)
    assert (str(output), output.pick(result), output.fault(result)) == (name, number, None)


@pytest.mark.parametrize("name", ["f", "f.gaps", "f.gaps[2]", "f.gap[0]", "f[0]"])
def test_a_name_with_no_single_number_is_offered_those_that_have_one(name):
    assert "Choose from: f.bar[0], f.gaps[0], f.gaps[1], f.mass, f.tip load." in Output.named(name).fault(
        REPORT
    )


def test_a_formula_is_no_name():
    with pytest.raises(InvalidInput, match="write a function"):
        Output.named("f + g")
