"""The questions that ask the user which of a file's functions to register, and with what settings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast, get_args

from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Inspection, Purpose

T = TypeVar("T")


class _Cancelled(Exception):
    pass


def dimension_text(evaluator: Evaluator) -> str:
    if evaluator.dimension is None:
        return "any"
    return f"{evaluator.dimension}{' or more' if evaluator.dimension_is_minimum else ''}"


def summary(evaluator: Evaluator) -> str:
    return f"{evaluator.purpose}, dimension {dimension_text(evaluator)}"


@dataclass
class Dialogue:
    """`ask` shows a prompt and returns the typed line, or raises EOFError. `say` prints a line."""

    ask: Callable[[str], str]
    say: Callable[[str], None]

    def choose(self, inspection: Inspection, registered: Sequence[Evaluator]) -> list[Evaluator]:
        """Returns the candidates that the user confirms, with their edits, or none if the user cancels."""
        candidates = inspection.candidates
        self.say(f"Found in {inspection.source.path}:")
        for number, each in enumerate(candidates, 1):
            self.say(f"  {number}. {each.function} ({summary(each)})")
        chosen: list[Evaluator] = []
        try:
            read = partial(_selected, candidates)
            selected = self._answer("Register which? (all/select/cancel) ", read)
            while not selected:
                selected = self._answer("Their numbers or names, as in 1,3: ", read)
            for place, each in enumerate(selected, 1):
                for warning in inspection.warnings:
                    if warning.function == each.function:
                        self.say(f"Warning: {each.function}: {warning.reason}")
                if confirmed := self._confirmed(each, [*chosen, *selected[place:]], registered):
                    chosen.append(confirmed)
        except _Cancelled:
            return []
        except EOFError:
            raise InvalidInput(
                "no_answer",
                "The input ended before the questions did, so nothing was registered. "
                "Answer at a terminal, or pass --yes to accept what was detected.",
            ) from None
        return chosen

    def _confirmed(
        self, evaluator: Evaluator, batch: Sequence[Evaluator], registered: Sequence[Evaluator]
    ) -> Evaluator | None:
        self.say(f"\n{evaluator.function}\n  purpose: {evaluator.purpose}")
        self.say(f"  dimension: {dimension_text(evaluator)}\n  id: {evaluator.evaluator_id}")
        answer = self._answer("Accept? (yes/edit/skip) ", partial(_one_of, ("yes", "edit", "skip", "no")))
        if answer != "edit":
            return evaluator if answer == "yes" else None
        prompt = f"Purpose (objective/constraint/other) [{evaluator.purpose}]: "
        evaluator = self._edited(evaluator, prompt, _with_purpose)
        prompt = f"Dimension (2, 2+ or any) [{dimension_text(evaluator)}]: "
        evaluator = self._edited(evaluator, prompt, _with_dimension)
        prompt = f"Id [{evaluator.evaluator_id}]: "
        return self._edited(evaluator, prompt, partial(self._with_id, batch, registered))

    def _with_id(
        self, batch: Sequence[Evaluator], registered: Sequence[Evaluator], evaluator: Evaluator, text: str
    ) -> Evaluator:
        for other in (*batch, *registered):
            if other.evaluator_id.casefold() == text.casefold() and other.origin != evaluator.origin:
                question = f"{text} is {other.function} of {other.path}. Replace it? (yes/no) "
                can_replace = other not in batch and other.evaluator_id == text
                if not can_replace or self._answer(question, partial(_one_of, ("yes", "no"))) == "no":
                    raise InvalidInput("id_in_use", f"{other.function} has that id. Choose another.")
        return replace(evaluator, evaluator_id=text)

    def _edited(
        self, evaluator: Evaluator, prompt: str, edit: Callable[[Evaluator, str], Evaluator]
    ) -> Evaluator:
        return self._answer(prompt, lambda text: edit(evaluator, text) if text else evaluator)

    def _answer(self, prompt: str, read: Callable[[str], T]) -> T:
        """Asks until `read` accepts the answer."""
        while (text := self.ask(prompt).strip()).lower() != "cancel":
            try:
                return read(text)
            except InvalidInput as mistake:
                self.say(str(mistake))
        raise _Cancelled


def _one_of(words: Sequence[str], text: str) -> str:
    matches = [word for word in words if word.startswith(text.lower())]
    if len(matches) != 1:
        raise InvalidInput("invalid_answer", f"Answer {', '.join(words)} or cancel.")
    return matches[0]


def _selected(candidates: Sequence[Evaluator], text: str) -> list[Evaluator]:
    """Returns the candidates that `text` selects, or an empty list if the user must still name them."""
    known = {key: each for number, each in enumerate(candidates, 1) for key in (str(number), each.function)}
    words = [word for word in re.split(r"[\s,]+", text) if word and word.lower() != "select"]
    if words and all(word in known for word in words):
        return [each for each in candidates if each in map(known.get, words)]
    match text.lower():
        case "all" | "a":
            return list(candidates)
        case "select" | "s":
            return []
        case "c":
            raise _Cancelled
    raise InvalidInput(
        "invalid_answer", f"Answer all, cancel, or names or numbers from 1 to {len(candidates)}."
    )


def _with_purpose(evaluator: Evaluator, text: str) -> Evaluator:
    return replace(evaluator, purpose=cast(Purpose, _one_of(get_args(Purpose), text)))


def _with_dimension(evaluator: Evaluator, text: str) -> Evaluator:
    if text.lower() in ("any", "none", "null"):
        return replace(evaluator, dimension=None, dimension_is_minimum=False)
    if not (match := re.fullmatch(r"(\d{1,9})\s*d?\s*(\+|or more)?", text.lower())):
        raise InvalidInput(
            "invalid_dimension", "Answer with a length such as 2, with 2+ for a minimum, or any."
        )
    return replace(evaluator, dimension=int(match[1]), dimension_is_minimum=bool(match[2]))
