"""Reading a Decision from what a language model wrote.

Any wrapping is accepted, but the content is never guessed: a reply is valid if it holds exactly one choice.
`arguments.py` then fits the arguments to the action. Reading takes one pass over the text.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from contracts.encoding import storable
from contracts.errors import InvalidInput, alternatives
from contracts.messages import Decision, ToolSchema
from contracts.model import Completion

MOST_REPLY_CHARS = 200_000
MOST_SHOWN_CHARS = 20_000

Tools = Mapping[str, ToolSchema]

_OBJECT_START = re.compile(r"""\{\s*+(?:["']|\w++\s*+:)""")
_EMPTY_OBJECT = re.compile(r"\{\s*+\}")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_NAMED_ACTION = re.compile(r"""\b(?:action|name)["']?\s*+:\s*+["']([\w.-]++)""")
_THINKING_START = re.compile(r"\s*<(?:think|thinking)>")
_THINKING_END = re.compile(r"</(?:think|thinking)>")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "action_input")
_OWN_KEYS = frozenset({"goal", "reason", "action"})


def read_decision(completion: Completion, tools: Sequence[ToolSchema]) -> Decision:
    """Raises `InvalidInput`, whose message is shown to the model, if the reply is not one Decision."""
    by_name = {tool.name: tool for tool in tools}
    thinking, text = parted(completion)
    if not text and not completion.tool_calls and not completion.is_cut_off:
        text = thinking  # Only then: elsewhere it holds drafts.
    if len(text) + sum(len(name) + len(given) for name, given in completion.tool_calls) > MOST_REPLY_CHARS:
        raise InvalidInput(
            "reply_too_long", f"Your reply has over {MOST_REPLY_CHARS:,} characters. Be brief."
        )
    try:
        called = [_from_call(name, given, by_name) for name, given in completion.tool_calls]
        return _the_one([*called, *_from_text(text, by_name)], is_blank=not text)
    except InvalidInput as error:
        if completion.is_cut_off and error.code in ("blank_reply", "no_decision", "malformed_json"):
            raise InvalidInput(
                "cut_off", "Your reply was cut off at the limit of tokens. Be brief."
            ) from None
        raise


def read_object(text: str) -> dict[str, Any]:
    """The one JSON object in an answer. Raises `InvalidInput`, in words for the model, if there is no such thing."""
    if len(text) > MOST_REPLY_CHARS:
        raise InvalidInput(
            "reply_too_long", f"Your reply has over {MOST_REPLY_CHARS:,} characters. Be brief."
        )
    found: list[dict[str, Any]] = list(map(_parsed, _objects(text))) or (
        [{}] if _EMPTY_OBJECT.search(text) else []
    )
    if not found:
        raise InvalidInput("no_object", "Your reply has no JSON object.")
    if any(each != found[0] for each in found):
        raise InvalidInput("ambiguous_reply", "Your reply has several different objects. Give exactly one.")
    return found[0]


def is_all_reasoning(completion: Completion) -> bool:
    """Whether the model ran out of tokens before it began its answer."""
    if not completion.is_cut_off or completion.tool_calls:
        return False
    thinking, text = parted(completion)
    return not text and bool(thinking or completion.has_reasoned)


def shown(completion: Completion) -> str:
    """The reply as it is stored, and as the model is shown it again. Providers refuse a blank message."""
    calls = [
        f'{{"name": {json.dumps(name)}, "arguments": {given or "{}"}}}'
        for name, given in completion.tool_calls
    ]
    text = "\n".join(filter(str.strip, [completion.text, *calls]))
    if not text:
        text = f"<think>{completion.reasoning}</think>" if completion.reasoning.strip() else "(blank)"
    return shortened(text)


def shortened(text: str) -> str:
    if len(text) <= MOST_SHOWN_CHARS:
        return text
    half = MOST_SHOWN_CHARS // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def parted(completion: Completion) -> tuple[str, str]:
    """The thinking and the answer. Some chat templates write the opening tag themselves."""
    text = completion.text.strip()
    if not text.startswith(("{", "```")) and (end := _THINKING_END.search(text)):
        return text[: end.start()], text[end.end() :].strip()
    return (text, "") if _THINKING_START.match(text) else (completion.reasoning.strip(), text)


def _the_one(decisions: Sequence[Decision], *, is_blank: bool) -> Decision:
    if not decisions and is_blank:
        raise InvalidInput("blank_reply", "Your reply was blank.")
    if not decisions:
        raise InvalidInput("no_decision", 'Your reply has no JSON object with an "action".')
    if len({storable((each.action, each.arguments), "It", canonical=True) for each in decisions}) > 1:
        raise InvalidInput("ambiguous_reply", "Your reply has several different actions. Take exactly one.")
    return decisions[-1]


def _from_call(name: str, arguments: str, tools: Tools) -> Decision:
    given = _parsed(arguments) if arguments.strip() else {}
    # Some providers deliver a reply that follows a schema as the call of a tool of their own.
    if name not in tools and isinstance(given, dict) and (fields := _decision_in(given)):
        return _decision(fields, tools)
    return _decision({"action": name, "arguments": given}, tools)


def _from_text(text: str, tools: Tools) -> list[Decision]:
    decisions, broken = [], None
    for source in _objects(text):
        try:
            found = _parsed(source)
        except InvalidInput as error:
            # Prose may quote the format, but a broken choice beside a whole one may be the one that was meant.
            if any(name in tools for name in _NAMED_ACTION.findall(source)):
                raise
            broken = error
        else:
            if fields := _decision_in(found):
                decisions.append(_decision(fields, tools))
    if broken and not decisions:
        raise broken
    return decisions


def _objects(text: str) -> Iterator[str]:
    """Each outermost pair of braces that opens like an object. The last may lack its end."""
    end = 0
    while start := _OBJECT_START.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACE.finditer(text, start.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            if not depth:
                end = token.end()
                break
        yield text[start.start() : end]


def _decision_in(found: dict[str, Any]) -> dict[str, Any] | None:
    """The fields of a Decision, also from a tool call written as text, or from under a key of its own."""
    inner = next(iter(found.values())) if len(found) == 1 else found.get("function")
    for fields in (found, inner if isinstance(inner, dict) else {}):
        action = fields.get("action")
        if isinstance(action, dict) and "name" in action and fields.keys().isdisjoint(_ARGUMENT_KEYS):
            return {**fields, **action, "action": action["name"]}
        if "action" in fields:
            return fields
        if "name" in fields and not fields.keys().isdisjoint(_ARGUMENT_KEYS):
            return {**fields, "action": fields["name"]}
    return None


def _decision(fields: dict[str, Any], tools: Tools) -> Decision:
    action = fields["action"]
    if not isinstance(action, str) or action not in tools:
        name = f"{action!a:.60}"
        choices = alternatives(name.strip("'"), tools, most=100)
        raise InvalidInput("unknown_action", f"You have no action {name}. {choices}")
    goal, reason = (words if isinstance(words := fields.get(key), str) else "" for key in ("goal", "reason"))
    decision = Decision(goal=goal, action=action, arguments=_arguments(fields, tools[action]), reason=reason)
    try:
        storable(decision, "Your reply")
    except InvalidInput as error:
        raise InvalidInput("unstorable", error.message.partition(" Use finite")[0]) from None
    return decision


def _arguments(fields: dict[str, Any], tool: ToolSchema) -> dict[str, Any]:
    names = tool.parameters.get("properties", {}).keys() - _OWN_KEYS
    key = next(
        (key for key in _ARGUMENT_KEYS if key in fields and (key == "arguments" or key not in names)), None
    )
    given = fields[key] if key else None
    if isinstance(given, str):
        given = _parsed(given) if given.strip() else None
    if given in (None, {}, []):  # They may stand beside the action instead.
        return {name: value for name, value in fields.items() if name in names and name != key}
    if not isinstance(given, dict):
        raise InvalidInput(
            "malformed_arguments", '"arguments" must be a JSON object, with each one by its name.'
        )
    return given


def _parsed(source: str) -> Any:
    try:
        return _DECODER.decode(source)
    except InvalidInput:
        raise
    except RecursionError:
        raise InvalidInput("unstorable", "Your reply is nested too deep.") from None
    except ValueError as error:
        raise InvalidInput("malformed_json", f"Your reply is not valid JSON: {error}.") from None


def _refuse_constant(word: str) -> NoReturn:
    raise InvalidInput(
        "unstorable", f"Your reply has {word}, which JSON does not allow. Use a finite number."
    )


def _without_rivals(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if (first := found.setdefault(key, value)) is not value and first != value:
            raise InvalidInput("ambiguous_reply", f"Your reply has two values for {key!a:.60}. Give one.")
    return found


# Python's own decoder, since it shows repeated keys and takes a line break within a string.
_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant, object_pairs_hook=_without_rivals)
