"""Formats a decision's trace, and the difference between two runs, as text."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import msgspec

from contracts.messages import Observation
from hortus.analysis.diff import Difference
from hortus.analysis.steps import Attempt, TurnStep
from hortus.analysis.trace import Trace
from hortus.console.output import command_line
from hortus.text import counted

_NOT_YET = "(none)"
_CAUSES = {
    "length": "One of them ends there.",
    "observation": "{} saw something else.",
    "decision": "{} saw the same, and chose otherwise.",
    "outcome": "{} made the same choice, with another outcome.",
    "order": "The same turns were applied in another order.",
    "world": "The world, or input from outside, did something else.",
}


def trace_text(trace: Trace) -> str:
    seen, decision, call, result = trace.observation, trace.decision, trace.tool_call, trace.tool_result
    who = seen or result or call
    outcome = [result.status, result.code and f"({result.code})", result.detail] if result else []
    has_own_steps = trace.steps and all(attempt.reply is None for attempt in trace.attempts)
    sources = dict.fromkeys(_source(step) for step in trace.steps if step.cached_from and not has_own_steps)
    sections = {
        "observation": seen and observation_text(seen),
        **({"steps": "\n".join(_steps(trace.steps))} if has_own_steps else {}),
        "attempts": "\n".join([*map(_attempt, trace.attempts), *sources]),
        "decision": decision and f"goal: {decision.goal}\nreason: {decision.reason}",
        "tool call": call
        and f"{call.action} {_json(call.arguments)}, at world_revision {call.world_revision}",
        **({"tool attempts": "\n".join(map(_attempt, trace.tool_attempts))} if trace.tool_attempts else {}),
        "tool result": " ".join(filter(None, outcome)),
        "events": "\n".join(f"{each.event_id} {each.kind} {_json(each.payload)}" for each in trace.events),
    }
    if seen is None:  # Input from outside and a driver's calls have no earlier stages.
        sections = {title: text for title, text in sections.items() if text}
    heading = trace.request_id + (f": {who.actor_id} at tick {who.tick} of {trace.run}" if who else "")
    body = (f"\n{title}\n{_indented(str(text or _NOT_YET))}" for title, text in sections.items())
    return "\n".join([heading, *body])


def difference_text(found: Difference, names: tuple[str, str]) -> str:
    lines = [f"They share {counted(found.shared_events, 'event')}, and part at tick {found.tick}."]
    lines.append(_CAUSES[found.cause].format(found.actor_id))
    for name, event, trace in zip(names, found.events, found.traces, strict=True):
        lines += ["", name]
        if trace and trace.observation and found.cause == "observation":
            if len({each.observation.instructions for each in found.traces if each and each.observation}) > 1:
                lines.append(_indented(f"instructions: {trace.observation.instructions}"))
            lines.append(_indented(observation_text(trace.observation)))
        if trace and (decision := trace.decision):
            lines.append(_indented(f"chose {decision.action} {_json(decision.arguments)}: {decision.reason}"))
        events = trace.events if trace else filter(None, [event])
        shown = [f"  {each.actor_id} {each.kind} {_json(each.payload)}" for each in events]
        lines += shown or ["  (its log has no more events)"]
        if trace:
            lines.append(f"  {command_line('trace', trace.request_id)}")
    return "\n".join(lines)


def observation_text(seen: Observation) -> str:
    return "\n".join(_observation(seen))


def _steps(steps: Sequence[TurnStep]) -> Iterator[str]:
    shown: list[Any] = []
    for number, step in enumerate(steps, 1):
        title = " ".join(dict.fromkeys(filter(None, (step.kind, step.name, step.model))))
        line = f"{number}. {title}: {step.outcome} in {step.duration_ms:g} ms"
        if step.tokens_in or step.tokens_out:
            line += f", {step.tokens_in:,} tokens in and {step.tokens_out:,} out, ${step.cost_usd:.6f}"
        yield line + ("" if step.is_used else ". It went unused after a restart.")
        details = [_attempt(each) for each in step.attempts if len(step.attempts) > 1 or each.detail]
        details += [_source(step)] if step.cached_from else []
        if chat := _chat_in(step):
            # A growing chat would fill the terminal with the same messages.
            same = sum(1 for _ in takewhile(bool, map(eq, shown, chat)))
            details += [f"({counted(same, 'message')} as before)"] if same else []
            details += map(_message, chat[same:])
            shown = chat
        else:
            details.append(f"input: {_json(step.input)}")
        for name, value in {"reasoning": step.reasoning, "output": step.output}.items():
            details += (
                [] if value is None else [f"{name}: {value if isinstance(value, str) else _json(value)}"]
            )
        yield from map(_indented, details)


def _source(step: TurnStep) -> str:
    return f"The reply is from the cache. It was on record in the turn {step.cached_from}."


def _chat_in(step: TurnStep) -> list[Any]:
    chat = step.input.get("messages") if step.kind == "http" else step.input if step.kind == "ask" else None
    return chat if isinstance(chat, list) else []


def _message(message: Any) -> str:
    is_plain = isinstance(message, dict) and message.keys() == {"role", "content"}
    return f"{message['role']}: {message['content']}" if is_plain else _json(message)


def _attempt(attempt: Attempt) -> str:
    line = f"{attempt.number}. {attempt.outcome} in {attempt.duration_ms:g} ms"
    if attempt.reply is not None:
        line += f", {attempt.tokens_in:,} tokens in and {attempt.tokens_out:,} out, ${attempt.cost_usd:.6f}"
    if attempt.detail:
        line += f": {attempt.detail}"
    texts = {"reasoning": attempt.reasoning, "reply": attempt.reply}
    return "\n".join(
        [line, *(_indented(f"{name}: {text}") for name, text in texts.items() if text is not None)]
    )


def _observation(seen: Observation) -> Iterator[str]:
    yield f"world_revision: {seen.world_revision}"
    for name, value in seen.view.items() if isinstance(seen.view, dict) else [("view", seen.view)]:
        is_lines = isinstance(value, list) and len(value) > 1 and all(isinstance(item, str) for item in value)
        yield f"{name}:\n{_indented(chr(10).join(value))}" if is_lines else f"{name}: {_json(value)}"
    yield from (f"message from {message.sender} to {message.to}: {message.text}" for message in seen.messages)
    yield from (f"memory of tick {memory.tick}: {memory.text}" for memory in seen.memories)
    if seen.omitted.messages or seen.omitted.memories:
        yield f"left out: {seen.omitted.messages} messages, {seen.omitted.memories} memories"
    if seen.last_result:
        yield f"last result: {seen.last_result.code or seen.last_result.status}"
    yield f"may: {', '.join(tool.name for tool in seen.tools)}"


def _json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")
