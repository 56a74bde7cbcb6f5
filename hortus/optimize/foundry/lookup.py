"""Finding registered evaluators."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from bus import foundry
from bus.connection.store import Store
from contracts.errors import InvalidInput, alternatives
from contracts.evaluators import Evaluator
from workers.usercode.loader import file_hash


def evaluators(store: Store) -> list[Evaluator]:
    """The latest version of each, in the order in which they were first registered."""
    return foundry.read(store).current()


def find(store: Store, name: str) -> Evaluator:
    """By id, or else by its function's name."""
    known = evaluators(store)
    found = [each for each in known if each.evaluator_id == name] or [
        each for each in known if each.function == name
    ]
    if not found:
        raise no_such_evaluator(name, known)
    if len(found) > 1:
        choices = ", ".join(f"{each.evaluator_id} ({each.path})" for each in found)
        raise InvalidInput(
            "ambiguous_evaluator", f"Several files have a function {name}. Use an id: {choices}."
        )
    return found[0]


def no_such_evaluator(name: str, known: Sequence[Evaluator] = ()) -> InvalidInput:
    names = {text for each in known for text in (each.evaluator_id, each.function)}
    remedy = (
        alternatives(name, names) if known else "None is registered yet. Start with `hortus register FILE`."
    )
    return InvalidInput("unknown_evaluator", f"There is no evaluator {name}. {remedy}")


def changed_notice(evaluator: Evaluator) -> str | None:
    """What to tell the user if the original is no longer what was stored."""
    for path, stored_hash in evaluator.file_hashes.items():
        if not Path(path).is_file():
            return f"{path} is gone. {evaluator.evaluator_id} uses the copy stored when it was registered."
        if not _has_hash(path, stored_hash):
            return (
                f"{path} has changed since {evaluator.evaluator_id} was registered, and the stored copy is used. "
                f"To use the new one: hortus register {shlex.quote(evaluator.path)}"
            )
    return None


def _has_hash(path: str, expected: str) -> bool:
    try:
        return file_hash(path) == expected
    except OSError:
        return False
