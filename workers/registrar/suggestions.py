"""Suggests an evaluator's id and purpose."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from contracts.evaluators import MAX_ID_CHARS, Evaluator, Purpose
from workers.registrar.static_analysis import Usage

_OBJECTIVE = re.compile(r"\b(obj|objective|cost|loss|fitness|m(in|ax)imi[sz]e)\b")
_CONSTRAINT = re.compile(
    r"\b(constraints?|constr|cons?|ineq|eq|margins?|limits?|violations?)\d*\b|^[cgh]\d+$"
)


def purpose_of(evaluator: Evaluator, usage: Usage) -> Purpose:
    """Guesses the purpose from the function's name, then from its docstring, then from its form."""
    for text in (evaluator.function.replace("_", " ").lower(), evaluator.description.lower()):
        if _CONSTRAINT.search(text):
            return "constraint"
        if _OBJECTIVE.search(text):
            return "objective"
    is_list = evaluator.output is not None and evaluator.output.format == "list"
    return "constraint" if usage.is_accessor or usage.is_linear or is_list else "objective"


def short_id(function: str) -> str:
    return _as_id(re.sub(r"^(get|calc|calculate|compute)_(?=[^\W\d])|_\d+[dD]$", "", function))


def with_free_ids(evaluators: Iterable[Evaluator], others: Sequence[Evaluator]) -> list[Evaluator]:
    """Changes any id that another function already has. Case is ignored, as some file systems ignore it."""
    owners = {other.evaluator_id.casefold(): other.origin for other in others}
    placed = []
    for each in evaluators:
        with_folder = f"{Path(each.path).parent.name}_{each.function}"
        plain = [each.evaluator_id, _as_id(each.function), _as_id(with_folder)]
        numbered = (_as_id(each.function, f"_{number}") for number in count(2))
        for evaluator_id in filter(str.isidentifier, chain(plain, numbered)):
            if owners.setdefault(evaluator_id.casefold(), each.origin) == each.origin:
                placed.append(replace(each, evaluator_id=evaluator_id))
                break
    return placed


def _as_id(name: str, number: str = "") -> str:
    ending = f"{number}_eval"
    return name.removesuffix("_eval")[: MAX_ID_CHARS - len(ending)] + ending
