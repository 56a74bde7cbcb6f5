"""Prints the assistant's run for the user. A decimal in its replies is hidden unless a tool or the user gave it."""

import re
from typing import Any

import msgspec

from bus.connection.store import Store
from bus.storage import log
from bus.storage.headers import Header
from contracts.log import MESSAGE, PASSED, REJECTED_SUFFIX, TOOL_RESULT, LoggedEvent
from hortus.console.output import say
from hortus.runs.options import Watcher

SOLVING = ("solve", "sample")
"""The tools that start a run and return its report."""

_FRACTION = re.compile(r"(?<![\w.])\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)")


class Transcript(Watcher):
    """`problem` is the last one that the assistant made. `turns` counts its turns since the user spoke."""

    def __init__(self) -> None:
        self.problem: dict[str, Any] | None = None
        self.turns = 0
        self.has_answered = False
        self._length = 0
        self._warned: set[str] = set()
        self._has_solved = False
        self._known_numbers: set[float] = set()

    def heard(self, text: str) -> None:
        self.turns, self.has_answered, self._has_solved = 0, False, False
        self._remember_numbers(text)

    def update(self, store: Store, run: Header) -> None:
        for length, event in log.events(store, run.uid, after=self._length, until=run.length):
            self._length = length
            if event.observed is not None:
                self.turns += 1
                self._show(event, msgspec.json.decode(event.payload))

    def warn(self, text: str) -> None:
        if text not in self._warned:  # Each request resumes the run, which repeats its warnings.
            self._warned.add(text)
            say(f"Warning: {text}", err=True)

    def _show(self, event: LoggedEvent, payload: dict[str, Any]) -> None:
        if event.kind == TOOL_RESULT and payload["status"] == "ok":
            self._remember_numbers(bytes(event.payload).decode() if payload["action"] not in SOLVING else "")
            self._show_result(payload["action"], payload["arguments"], payload["value"])
        elif event.kind == TOOL_RESULT or event.kind.endswith(REJECTED_SUFFIX):
            say(f"({payload['action']}: {payload['detail']})")
        elif event.kind == PASSED:
            say("(The model's replies could not be read.)")
        elif event.kind == MESSAGE and payload["to"] != event.actor_id and not self._has_solved:
            # After a solve, its report is the answer. The model's summary could only distort it.
            self.has_answered = True
            say(_FRACTION.sub(self._hide_if_unknown, payload["text"]))

    def _show_result(self, action: str, arguments: dict[str, Any], value: Any) -> None:
        if action == "read_file":
            say(f"(Read {arguments['path']}.)")
            return
        self.has_answered = True
        if action in SOLVING:
            self._has_solved = True
            self._remember_numbers(value["report"])
            self.problem = value["problem"]
            say(f"{problem_text(value['problem'])}\n{value['report']}")
        elif action == "create_nlp":
            self.problem = value
            say(problem_text(value))
        else:
            verb, listed = ("Registered ", value["registered"]) if isinstance(value, dict) else ("", value)
            for each in listed:
                kind = f"{each['purpose']}, dimension {each['dimension'] or 'any'}"
                say(f"{verb}{each['function']} as {each['evaluator_id']} ({kind}).")

    def _remember_numbers(self, text: str) -> None:
        self._known_numbers.update(map(float, _FRACTION.findall(text)))

    def _hide_if_unknown(self, number: re.Match[str]) -> str:
        return number[0] if float(number[0]) in self._known_numbers else "[a number that no tool gave]"


def problem_text(problem: dict[str, Any]) -> str:
    from hortus.optimize.solve.flags import variable_text
    from hortus.optimize.solve.problem import sense_and_name

    objectives = map(sense_and_name, problem.get("objectives") or [problem["objective"]])
    goals = (
        f"{(sense or problem.get('sense', 'min')).lower()[:3]}imise {name}" for sense, name in objectives
    )
    constraints = " and ".join(problem.get("constraints", ()))
    lines = [f"Problem: {' and '.join(goals)}{f', subject to {constraints}' if constraints else ''}"]
    lines += (variable_text(*each) for each in problem.get("variables", {}).items())
    lines += (
        f"{key} = {problem[key]}" for key in ("budget", "noise", "batch", "keep_files") if key in problem
    )
    return "\n  ".join(lines)
