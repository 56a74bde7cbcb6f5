"""What Hortus makes of the value that a function returns."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from workers.usercode.subprocesses.standalone import BadResult, call

NAN = float("nan")
ROWS = [[1, 2, 3], [4, 5, 6]]


def result(returned, **options):
    return call(lambda x: returned, "array", [0.0, 0.0, 0.0], **options)


@pytest.mark.parametrize(
    ("returned", "value", "gradient"),
    [
        (([7, 8], ROWS), [7, 8], ROWS),
        ((np.array([7, 8]), csr_array(ROWS)), [7, 8], ROWS),
        (([7], [[1, 2, 3]]), 7, [1, 2, 3]),
        (({"mass": 7, "g": [8, 9]}, {"g": np.array(ROWS)}), {"mass": 7, "g": [8, 9]}, {"g": ROWS}),
    ],
)
def test_values_may_come_with_their_jacobian(returned, value, gradient):
    assert result(returned) == {"value": value, "gradient": gradient}


def test_a_transposed_jacobian_is_refused():
    with pytest.raises(BadResult, match="transposed"):
        result(([7, 8], np.transpose(ROWS)))


def test_in_a_solve_one_of_several_outputs_may_be_missing():
    returned = {"mass": 1, "g": [NAN, 2], "mesh": object()}
    assert result(returned, allows_gaps=True) == {"value": {"mass": 1, "g": [None, 2], "mesh": None}}
    with pytest.raises(BadResult, match="NaN for 'g'"):
        result(returned)


@pytest.mark.parametrize("returned", [NAN, None, (NAN, [1, 2, 3])])
def test_a_lone_output_may_not(returned):
    with pytest.raises(BadResult):
        result(returned, allows_gaps=True)


def test_named_values_reach_any_kind_of_parameter():
    assert call(lambda a, /, b, *, c=0: a + 10 * b + 100 * c, "scalars", {"c": 3, "a": 1, "b": 2}) == {
        "value": 321
    }
