"""Replies as models really send them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contracts.errors import InvalidInput
from contracts.messages import ToolSchema
from contracts.model import Completion
from workers.model.replies import MOST_REPLY_CHARS, MOST_SHOWN_CHARS, read_decision, shown

TOOLS = [ToolSchema("move", "", {"properties": {"dx": {}}}), ToolSchema("wait", "", {"properties": {}})]
MOVE = '{"goal": "Drink", "action": "move", "arguments": {"dx": 1}, "reason": "A } in \\"words\\""}'
WAIT = '{"action": "wait"}'


def read(reply):
    return read_decision(Completion(text=reply) if isinstance(reply, str) else reply, TOOLS)


def moving(dx):
    return f'{{"action": "move", "arguments": {{"dx": {dx}}}}}'


READABLE = {
    "plain": MOVE,
    "fenced": f"```json\n{MOVE}\n```",
    "in prose": f'I would say "go {{east, so:\n{MOVE}\nThat is it }}.',
    "after the format": f'The format is {{"action": ...}}, so: {MOVE}',
    "after other JSON": f'I see {{"name": "pond", "x": 3}}. {MOVE}',
    "after thinking": f"<think>Perhaps {WAIT}?</think>{MOVE}",
    "after thinking with no opening tag": f"Perhaps {WAIT}?</think>\n{MOVE}",
    "only in the thinking": f"<think>{MOVE}</think>",
    "only in the reasoning": Completion(reasoning=f"So: {MOVE}"),
    "beside a draft in the reasoning": Completion(text=MOVE, reasoning=WAIT),
    "a tool call": Completion(tool_calls=(("move", '{"dx": 1}'),)),
    "a tool call that holds it": Completion(text="Here.", tool_calls=(("json_tool_call", MOVE),)),
    "a tool call as text": '<tool_call>{"name": "move", "parameters": {"dx": 1}}</tool_call>',
    "arguments as a string": '{"action": "move", "arguments": "{\\"dx\\": 1}"}',
    "arguments beside the action": '{"action": "move", "dx": 1, "mood": "fine"}',
    "arguments within the action": '{"action": {"name": "move", "arguments": {"dx": 1}}}',
    "extra keys": '{"action": "move", "arguments": {"dx": 1}, "confidence": 0.9, "goal": null}',
    "under a key": f'{{"decision": {MOVE}}}',
    "in a list": f"[{MOVE}]",
    "twice": f"{MOVE} Again: {moving(1)}",
    "with a line break in a string": MOVE.replace("Drink", "Drink\nwater"),
    "with a closing tag in a string": MOVE.replace("Drink", "</think>"),
    "whole before the cut": Completion(text=f"{MOVE} I chose this bec", is_cut_off=True),
}

INVALID = {
    "blank": (" \n", "blank_reply"),
    "prose": ("I will move east.", "no_decision"),
    "other JSON": ('{"goal": "Drink"}', "no_decision"),
    "a draft beside prose": (Completion(text="East!", reasoning=MOVE), "no_decision"),
    "broken": ("{'action': 'move'}", "malformed_json"),
    "broken round a whole one": (f'{{"action": "move" "arguments": {WAIT}}}', "malformed_json"),
    "broken beside a whole one": (f'{WAIT} No: {{"action": "move",}}', "malformed_json"),
    "cut off": (Completion(text=MOVE[:40], is_cut_off=True), "cut_off"),
    "cut off in a second choice": (Completion(text=WAIT + MOVE[:40], is_cut_off=True), "cut_off"),
    "cut off while reasoning": (Completion(reasoning=f"{MOVE} But", is_cut_off=True), "cut_off"),
    "cut off while thinking": (Completion(text=f"<think>{MOVE} But", is_cut_off=True), "cut_off"),
    "two actions": (f"{MOVE} or {WAIT}", "ambiguous_reply"),
    "two arguments": (f"[{moving(1)}, {moving(-1)}]", "ambiguous_reply"),
    "a key twice": ('{"action": "wait", "action": "move"}', "ambiguous_reply"),
    "two tool calls": (Completion(tool_calls=(("wait", ""), ("move", "{}"))), "ambiguous_reply"),
    "a tool call and a text": (Completion(text=MOVE, tool_calls=(("wait", "{}"),)), "ambiguous_reply"),
    "an unknown action": ('{"action": "mvoe"}', "unknown_action"),
    "an action that is no name": ('{"action": ["move"]}', "unknown_action"),
    "a lone surrogate as the action": ('{"action": "\\ud800"}', "unknown_action"),
    "arguments in a list": ('{"action": "move", "arguments": [1, 0]}', "malformed_arguments"),
    "NaN": (moving("NaN"), "unstorable"),
    "an overflow": (moving("1e999"), "unstorable"),
    "endless digits": (moving("9" * 5000), "malformed_json"),
    "a lone surrogate": (moving('"\\ud800"'), "unstorable"),
    "deep": (moving("[" * 100 + "]" * 100), "unstorable"),
    "very deep": (moving("[" * 50_000 + "]" * 50_000), "unstorable"),
    "huge": (MOVE + "." * MOST_REPLY_CHARS, "reply_too_long"),
}


@pytest.mark.parametrize("reply", READABLE.values(), ids=READABLE)
def test_a_reply_with_one_choice_is_read(reply):
    decision = read(reply)
    assert (decision.action, decision.arguments) == ("move", {"dx": 1})


@pytest.mark.parametrize(("reply", "code"), INVALID.values(), ids=INVALID)
def test_any_other_reply_has_a_code_and_a_message_that_can_be_stored(reply, code):
    with pytest.raises(InvalidInput) as raised:
        read(reply)
    assert raised.value.code == code
    assert 0 < len(raised.value.message.encode()) < 400


def test_the_goal_and_the_reason_are_kept():
    assert (read(MOVE).goal, read(MOVE).reason) == ("Drink", 'A } in "words"')


def test_a_misspelt_action_gets_the_nearest_name():
    with pytest.raises(InvalidInput, match="Did you mean move"):
        read('{"action": "mvoe"}')


@pytest.mark.parametrize(
    "piece", ["{", '{"', '{"a":', '{"}', '{"a"}', "{ ", "{a", "\\", "<think>", 'action "']
)
def test_a_reply_of_nothing_but_beginnings_is_refused_in_one_pass(piece):
    """A scan from each brace would take hours."""
    with pytest.raises(InvalidInput):
        read(piece * (MOST_REPLY_CHARS // len(piece)))


WORDS = st.sampled_from(["action", "arguments", "name", "function", "move", "wait", "goal", "dx", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.floats(),
    lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)


@given(st.dictionaries(WORDS, VALUES))
def test_no_shape_of_json_raises_anything_else(value):
    with suppress(InvalidInput):
        assert read(json.dumps(value)).action in ("move", "wait")


def test_what_is_shown_is_never_blank_and_says_where_it_is_shortened():
    assert shown(Completion(text=" ")) == "(blank)"
    assert shown(Completion(reasoning="Hm")) == "<think>Hm</think>"
    assert read(shown(READABLE["a tool call"])).arguments == {"dx": 1}
    assert "[80,000 characters left out]" in shown(Completion(text="." * 5 * MOST_SHOWN_CHARS))
