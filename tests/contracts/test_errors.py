import pytest

from contracts.errors import (
    DatabaseError,
    HortusError,
    InternalBug,
    InvalidInput,
    ModelTimeout,
    NetworkFailure,
    Rejected,
    alternatives,
)

CLASSES = {
    "invalid_input": InvalidInput,
    "rejected_action": Rejected,
    "model_timeout": ModelTimeout,
    "network_failure": NetworkFailure,
    "database_error": DatabaseError,
    "internal_bug": InternalBug,
}


@pytest.mark.parametrize("name", CLASSES)
def test_an_error_is_of_one_class_and_has_a_code_and_a_message(name):
    error = CLASSES[name]("finer_cause", "What happened.")
    assert isinstance(error, HortusError)
    assert [other for other, cls in CLASSES.items() if isinstance(error, cls)] == [name]
    assert (error.error_class, error.code, str(error)) == (name, "finer_cause", "What happened.")


def test_a_code_stands_in_for_a_missing_message():
    assert str(Rejected("wall")) == "wall"


def test_a_network_failure_may_say_when_to_retry():
    assert NetworkFailure("refused").retry_after_s == 0
    assert NetworkFailure("rate_limited", retry_after_s=7).retry_after_s == 7


def test_alternatives_give_the_nearest_name_and_a_bounded_list():
    assert alternatives("mvoe", ["move", "drink"]) == "Did you mean move? Choose from: drink, move."
    assert alternatives("z", "abcd", most=2) == "Choose from: a, b and 2 more."
    assert alternatives("z", []) == "There are none."
