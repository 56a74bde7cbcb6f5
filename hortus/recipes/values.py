"""Parses the text after `KEY=` according to its field's type. Validation comes later."""

import json
from collections.abc import Sequence, Set
from contextlib import suppress
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from hortus.recipes.annotations import members

COLLECTIONS = (list, tuple, set, frozenset, Sequence, Set)
TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse(text: str, annotation: Any) -> Any:
    """Parses `text` for a field. Text that cannot be parsed is returned as it is, for validation to reject."""
    allowed = members(annotation)
    for literal in (member for member in allowed if get_origin(member) is Literal):
        for choice in get_args(literal):
            if str(choice) == text:
                return choice
    if NoneType in allowed and text.lower() in ("none", "null"):
        return None
    if bool in allowed and text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    if int in allowed or float in allowed:
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    if str in allowed:
        return text
    if text.startswith(("[", "{")) or Any in allowed:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    for member in allowed:
        if (get_origin(member) or member) in COLLECTIONS:
            return [parse(item.strip(), element_type(member)) for item in text.split(",")] if text else []
    return text


def element_type(annotation: Any) -> Any:
    """Returns the type of a collection's items or of a mapping's values, or Any if it is not declared."""
    declared = [kind for member in members(annotation) for kind in get_args(member) if kind is not ...]
    return declared[-1] if declared else Any
