import pytest
from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Inspection, StoredSource
from hortus.optimize.foundry import Dialogue

MASS, DRAG, LIFT = (
    Evaluator(evaluator_id=f"{name}_eval", function=name, path="/wing.py", source_hash="0")
    for name in ("mass", "drag", "lift")
)
OLD = Evaluator(evaluator_id="old", function="weight", path="/old.py", source_hash="1", version=1)
SOURCE = StoredSource(path="/wing.py", working_dir="/", files={})


def choose(answers):
    left = answers.split("|")

    def ask(_prompt):
        if not left:
            raise EOFError
        return left.pop(0)

    inspection = Inspection(source=SOURCE, candidates=(MASS, DRAG, LIFT), skipped=(), warnings=())
    chosen = Dialogue(ask, print).choose(inspection, [OLD])
    assert not left
    return chosen


@pytest.mark.parametrize(
    ("answers", "chosen"),
    [
        ("all|yes|skip|Y", [MASS, LIFT]),
        ("select|3, 1|y|y", [MASS, LIFT]),
        ("4||drag|perhaps||yes", [DRAG]),
        ("cancel", []),
        ("all|yes|cancel", []),
        ("1|edit|||", [MASS]),
        (
            "1|edit|goal|con|0|two|3+|../m|m",
            [replace(MASS, purpose="constraint", dimension=3, dimension_is_minimum=True, evaluator_id="m")],
        ),
        ("1|edit|||old|no|old|yes", [replace(MASS, evaluator_id="old")]),
        ("1 2|edit|||drag_eval||yes", [MASS, DRAG]),
    ],
)
def test_answers_choose_and_edit_and_a_wrong_one_is_asked_again(answers, chosen):
    assert choose(answers) == chosen


def test_the_end_of_the_input_points_to_yes():
    with pytest.raises(InvalidInput, match=r"nothing was registered.*--yes"):
        choose("all|yes")
