import pytest

from contracts import errors

CLASSES = {
    "invalid_input": errors.InvalidInput,
    "rejected_action": errors.Rejected,
    "model_timeout": errors.ModelTimeout,
    "network_failure": errors.NetworkFailure,
    "database_error": errors.DatabaseError,
    "internal_bug": errors.InternalBug,
}


@pytest.mark.parametrize("name", CLASSES)
def test_an_error_is_of_one_class_and_has_a_code_and_a_message(name):
    error = CLASSES[name]("finer_cause", "What happened.")
    assert isinstance(error, errors.HortusError)
    assert [other for other, cls in CLASSES.items() if isinstance(error, cls)] == [name]
    assert (error.error_class, error.code, str(error)) == (name, "finer_cause", "What happened.")


def test_a_code_stands_in_for_a_missing_message():
    assert str(errors.Rejected("wall")) == "wall"


def test_a_network_failure_may_say_when_to_retry():
    assert errors.NetworkFailure("refused").retry_after_s == 0
    assert errors.NetworkFailure("rate_limited", retry_after_s=7).retry_after_s == 7


def test_alternatives_give_the_nearest_name_and_a_bounded_list():
    assert errors.alternatives("mvoe", ["move", "drink"]) == "Did you mean move? Choose from: drink, move."
    assert errors.alternatives("z", "abcd", most=2) == "Choose from: a, b and 2 more."
    assert errors.alternatives("z", []) == "There are none."
