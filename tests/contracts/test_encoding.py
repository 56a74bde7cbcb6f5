import json
from functools import reduce

import msgspec
import numpy
import pytest

from contracts.encoding import MAX_NESTING, MAX_PAYLOAD_BYTES, decode, storable
from contracts.errors import InvalidInput
from contracts.messages import Decision


class Point(msgspec.Struct):
    y: float
    x: float


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), 0)


def circular():
    value = []
    value.append(value)
    return value


UNSTORABLE = {
    "nan": float("nan"),
    "infinity within": {"a": [1, float("-inf")]},
    "nan in a struct": Point(float("nan"), 0),
    "nan in an array": numpy.array([1, numpy.nan]),
    "too large": "x" * (MAX_PAYLOAD_BYTES - 1),
    "too deep": nested(MAX_NESTING + 1),
    "circular": circular(),
    "any object": object(),
    "half a character": "\ud800",
}


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize("case", UNSTORABLE)
def test_what_json_would_lose_is_refused(case, canonical):
    with pytest.raises(InvalidInput, match=r"^The view cannot be stored") as raised:
        storable(UNSTORABLE[case], "The view", canonical=canonical)
    assert raised.value.code == "unstorable"


@pytest.mark.parametrize(
    "value",
    [None, {"null": None}, "[" * 100, [[]] * 100, nested(MAX_NESTING), "x" * (MAX_PAYLOAD_BYTES - 2)],
    ids=["none", "nulls", "brackets", "wide", "deepest", "largest"],
)
def test_values_up_to_the_limits_are_kept(value):
    assert json.loads(storable(value, "It")) == value


def test_canonical_bytes_do_not_depend_on_order_or_class():
    one, other = (
        {"b": Point(y=1.5, x=2), "a": {2: 0, 10: 0}},
        {"a": {"10": 0, "2": 0}, "b": {"x": 2, "y": 1.5}},
    )
    expected = b'{"a":{"10":0,"2":0},"b":{"x":2,"y":1.5}}'
    assert storable(one, "It", canonical=True) == storable(other, "It", canonical=True) == expected


@pytest.mark.parametrize("canonical", [False, True])
def test_numpys_numbers_and_arrays_are_stored_as_pythons_are(canonical):
    """A `once` tool that has taken effect must not count as failed because it returned a mean."""
    theirs = {"a": numpy.mean([1, 2]), "b": numpy.arange(2), "c": {numpy.int64(3): numpy.True_}}
    plain = {"a": 1.5, "b": [0, 1], "c": {3: True}}
    assert storable(theirs, "It", canonical=canonical) == storable(plain, "It", canonical=canonical)


def test_plain_bytes_keep_the_authors_order():
    assert storable({"b": 1, "a": 2}, "It") == b'{"b":1,"a":2}'


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b"[]", b'{"action":"\xff"}', b'{"action":"a","arguments":{"x":' + b"[" * 100_000],
    ids=["empty", "cut short", "no object", "not text", "bottomless"],
)
def test_any_bytes_that_are_no_message_are_malformed(data):
    with pytest.raises(InvalidInput) as raised:
        decode(data, msgspec.json.Decoder(Decision))
    assert raised.value.code == "malformed_message"
