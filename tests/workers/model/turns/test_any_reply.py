"""Whatever a server sends, reading it gives sane numbers or a message for the model, and never another error."""

import inspect
import json
import math
import sys

import hypothesis
import pytest
from hypothesis import strategies as st

from contracts.encoding import encode
from contracts.errors import InvalidInput
from workers.model.providers import sdk_replies
from workers.model.replies import read_object

seeded = hypothesis.settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
COUNTS = (
    *("prompt_tokens", "completion_tokens", "total_tokens", "input_tokens", "output_tokens", "cached_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens", "prompt_tokens_details", "cost", "is_byok"),
)
NAMES = ("usage", "message", "response", "error", "type", "choices", "delta", "content", "text")
PIECES = (*'{}[]":,\\\n ', "\r\n", "\n\n", "data:", '"usage"', '{"a":', "NaN", "1e999", "null", "1", "é")

leaves = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["error", "", "x", 10**400])
)
values = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=6,
)
usages = st.fixed_dictionaries(
    {"usage": st.dictionaries(st.sampled_from(COUNTS), leaves | values, max_size=4)}
)
scraps = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)
bodies = (values | usages).map(json.dumps) | scraps
streams = st.lists(bodies, max_size=4).map(lambda parts: "".join(f"data: {part}\n\n" for part in parts))


def check(text):
    for is_stream in (False, True):
        read = sdk_replies.read(text, is_stream=is_stream)
        *counts, cost = read.usage or sdk_replies.estimate(b"{}", read)
        assert all(type(count) is int and 0 <= count < 2**32 for count in counts)
        assert cost is None or (math.isfinite(cost) and cost >= 0)
        assert isinstance(sdk_replies.streamed_text(read.parts), str)
    hidden = sdk_replies.without_usage(text)
    assert sdk_replies.without_usage(hidden) == hidden and ('"usage"' in text or hidden == text)


@seeded
@hypothesis.given(bodies | streams)
def test_any_reply_to_an_sdk_can_be_read(text):
    check(text)


def test_a_reply_may_be_nested_to_any_depth():
    room = sys.getrecursionlimit() - len(inspect.stack(0))
    for depth in (*range(room - 30, room + 2), 100_000):
        check(body := '{"error":' * depth + "1" + "}" * depth)
        check(f"data: {body}\n\n")


@seeded
@hypothesis.given(st.lists(bodies | st.text(max_size=10), max_size=3).map(" ".join))
def test_any_answer_has_one_object_or_is_refused(text):
    try:
        assert isinstance(read_object(text), dict)
    except InvalidInput as error:
        assert encode(error.message).startswith(b'"Your reply')


@seeded
@hypothesis.given(st.dictionaries(st.text(max_size=5), st.text(max_size=9) | st.integers(), max_size=3))
@pytest.mark.parametrize("wrapping", ["{}", "Here it is:\n```json\n{}\n```\nAnything else?"])
def test_an_object_is_found_in_any_wrapping(wrapping, value):
    assert read_object(wrapping.format(json.dumps(value))) == value
