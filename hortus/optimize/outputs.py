"""Names for one output of an evaluator, such as `analyse.stress` or `margins[0]`, and their lookup in a result."""

import re
from collections.abc import Iterator
from typing import Any

from contracts.encoding import Strict
from contracts.errors import InvalidInput, alternatives

_NAME = re.compile(r"(?P<name>\w+)\s*(?:\[\s*(?P<index>-?\d{1,9})\s*\]|\.(?P<key>.+))?")
_ELEMENT = re.compile(r"(?P<key>.+)\[(?P<index>-?\d{1,9})\]")


class Output(Strict, frozen=True):
    """`part` is an index, a key, or an element of a key's list such as `stress[0]`. None is the whole result."""

    evaluator: str
    part: str | int | None = None

    @classmethod
    def named(cls, text: str) -> "Output":
        if not (match := _NAME.fullmatch(text.strip())):
            raise InvalidInput(
                "unknown_evaluator",
                f"{text!r:.80} is not the name of an evaluator or of an output, such as cost, analyse.stress or "
                "margins[0]. For a formula, write a function and register it.",
            )
        return cls(match["name"], int(match["index"]) if match["index"] else match["key"])

    def __str__(self) -> str:
        if self.part is None:
            return self.evaluator
        return self.evaluator + (f"[{self.part}]" if isinstance(self.part, int) else f".{self.part}")

    @property
    def element(self) -> tuple[str, int] | None:
        """The key and the index, if the part has both."""
        match = _ELEMENT.fullmatch(str(self.part))
        return (match["key"], int(match["index"])) if match else None

    def pick(self, whole: Any) -> Any:
        """Returns this output's part of a value or a gradient, or None if it has no such part."""
        if self.part is None:
            return whole
        if not isinstance(whole, dict):
            return _at(whole, self.part) if isinstance(self.part, int) else None
        if self.part not in whole and (element := self.element):
            return _at(whole.get(element[0]), element[1])
        return whole.get(self.part)

    def fault(self, value: Any) -> str | None:
        """Returns a message if `value` has no single number for this output, and otherwise None."""
        if isinstance(picked := self.pick(value), int | float):
            return None
        cause = "is no output" if picked is None else "gives several numbers"
        names = [str(each) for each in Output(self.evaluator).members(value)]
        return self.gap(value) or f"{self} {cause}. {alternatives(str(self), names)}"

    def gap(self, value: Any) -> str | None:
        """Returns a message if the function gave NaN, or anything else but a number, for a part of this output."""
        missing = next((each for each in self.members(value) if each.pick(value) is None), None)
        return f"{missing} is NaN or no finite number" if missing else None

    def members(self, value: Any) -> list["Output"]:
        """Returns an output for each single number that this one stands for in `value`, which may be none."""
        if self.part is None:
            return [Output(self.evaluator, part) for part in _parts(value)]
        if isinstance(value, dict) and self.part in value:
            return [Output(self.evaluator, part) for part in _parts({self.part: value[self.part]})]
        key, index = self.element or (None, self.part)
        numbers = value.get(key, []) if isinstance(value, dict) else [] if key else value
        count = len(numbers) if isinstance(numbers, list) else 1
        return [self] if isinstance(index, int) and -count <= index < count else []


def _at(numbers: Any, index: int) -> Any:
    listed = numbers if isinstance(numbers, list) else [numbers]  # A list of one is stored as its number.
    return listed[index] if -len(listed) <= index < len(listed) else None


def _parts(value: Any) -> Iterator[str | int | None]:
    if not isinstance(value, dict):
        yield from range(len(value)) if isinstance(value, list) else [None]
        return
    for key, item in value.items():
        yield from (f"{key}[{index}]" for index in range(len(item))) if isinstance(item, list) else [key]
