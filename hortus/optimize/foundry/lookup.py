"""Finds registered evaluators, and notices when their files have changed."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bus import foundry
from bus.connection.store import Store
from contracts.bundle import NOTEBOOK
from contracts.errors import InvalidInput, alternatives
from contracts.evaluators import Evaluator
from workers.usercode.loader import file_hash


def evaluators(store: Store) -> list[Evaluator]:
    """Returns the latest version of each evaluator, in order of first registration."""
    return foundry.read(store).current()


def find(store: Store, name: str) -> Evaluator:
    """Returns the evaluator with this id, or else the one whose function has this name."""
    known = evaluators(store)
    by_id = [each for each in known if each.evaluator_id == name]
    found = by_id or [each for each in known if each.function == name]
    if not found:
        raise no_such_evaluator(name, known)
    if len(found) > 1:
        choices = ", ".join(f"{each.evaluator_id} ({each.path})" for each in found)
        raise InvalidInput(
            "ambiguous_evaluator", f"Several files have a function {name}. Use an id: {choices}."
        )
    return found[0]


def no_such_evaluator(name: str, known: Sequence[Evaluator] = ()) -> InvalidInput:
    remedy = "None is registered yet. Start with `hortus register FILE`."
    if known:
        remedy = alternatives(name, {text for each in known for text in (each.evaluator_id, each.function)})
    return InvalidInput("unknown_evaluator", f"There is no evaluator {name}. {remedy}")


def changed_notice(evaluator: Evaluator) -> str | None:
    """Returns a warning if one of the evaluator's files has changed or gone since it was registered."""
    for path, stored_hash in evaluator.file_hashes.items():
        if path == NOTEBOOK:
            continue
        if not Path(path).is_file():
            return f"{path} is gone. {evaluator.evaluator_id} uses the copy stored when it was registered."
        with suppress(OSError):  # A file that cannot be read counts as changed.
            if file_hash(path) == stored_hash:
                continue
        return (
            f"{path} has changed since {evaluator.evaluator_id} was registered, and the stored copy is used. "
            f"To use the new one: hortus register {shlex.quote(evaluator.path)}"
        )
    return None
