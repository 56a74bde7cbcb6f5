"""Converts the Python arguments of `hortus.solve` to the keys of a problem file, and registers its functions."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from bus.foundry import source as stored_source
from bus.foundry import source_hash
from contracts.bundle import NOTEBOOK
from contracts.evaluators import Evaluator
from contracts.signatures import underlying_function
from hortus.optimize import foundry
from hortus.optimize.solve.carried_source import carried_source
from hortus.optimize.solve.problem import mistake
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server
from workers.usercode.fingerprints import is_importable
from workers.usercode.origins import is_users_module

Function = str | Callable[..., Any]


def as_problem_keys(
    keys: Mapping[str, Any], server: Server, options: ResumeOptions
) -> tuple[dict[str, Any], list[Evaluator]]:
    """Replaces arrays with lists, and functions and triples with text. Other values are left for `Problem` to check.

    Also returns the functions' evaluators, since another process may register newer versions of them meanwhile.
    """
    keys = _plain(keys)
    constraints = keys.get("constraints")
    listed = constraints if isinstance(constraints, list | tuple) else ()
    objectives = keys["objectives"] if isinstance(keys.get("objectives"), list | tuple) else ()
    given = [keys.get("objective"), *(each[0] if _is_triple(each) else None for each in listed)]
    given += (each[1] if _is_pair(each) else each for each in objectives)
    evaluators: dict[int, Evaluator] = {}
    for file, functions in _by_file(given, 1 + len(listed)).items():
        registered = _registered(file, functions, server, options)
        evaluators |= {id(function): registered[name] for name, function in functions.items()}

    def name(function: Any) -> Any:
        return evaluators[id(function)].evaluator_id if callable(function) else function

    keys["objective"] = name(keys.get("objective"))
    if objectives:
        keys["objectives"] = [f"{it[0]} {name(it[1])}" if _is_pair(it) else name(it) for it in objectives]
    if listed:
        keys["constraints"] = [f"{name(c[0])} {c[1]} {c[2]}" if _is_triple(c) else c for c in listed]
    return keys, list(evaluators.values())


def _plain(given: Any, depth: int = 4) -> Any:
    """Converts NumPy's arrays and numbers, as deep as the choices of a variable."""
    if hasattr(given, "tolist"):
        return given.tolist()
    if depth and isinstance(given, Mapping):
        return {key: _plain(value, depth - 1) for key, value in given.items()}
    return [_plain(each, depth - 1) for each in given] if depth and isinstance(given, list | tuple) else given


def _is_pair(objective: object) -> bool:
    return isinstance(objective, tuple | list) and len(objective) == 2


def _is_triple(constraint: object) -> bool:
    return isinstance(constraint, tuple | list) and len(constraint) == 3


def _by_file(given: Iterable[Any], first_further: int) -> dict[str, dict[str, Any]]:
    """Each function under a name of its own. Those of one file share a process, and so any cache that it keeps.

    given: the objective, then the constraints' functions, and from `first_further` on those of `objectives`.
    """
    found, seen = defaultdict[str, dict[str, Any]](dict), set[int]()
    for place, function in enumerate(given):
        if callable(function) and id(function) not in seen:
            seen.add(id(function))
            inner = inspect.unwrap(underlying_function(function) or function)
            home = getattr(inner, "__module__", "")
            module = sys.modules[home if is_users_module(home) or is_importable(function) else "__main__"]
            file = str(Path(file).resolve()) if (file := getattr(module, "__file__", None)) else NOTEBOOK
            own = getattr(inner, "__name__", "")
            names = [name for name, value in vars(module).items() if value is function and name[0] != "_"]
            name = names[0] if names and own not in names else own
            if not name.isidentifier() or name in found[file]:
                name = f"constraint_{place}" if place else "objective"
                name = name if place < first_further else f"objective_{place - first_further + 1}"
            found[file][name] = function
    return found


def _registered(
    file: str, functions: Mapping[str, Any], server: Server, options: ResumeOptions
) -> dict[str, Evaluator]:
    """The functions' evaluators by name. They are registered only if they are new or have changed."""
    source = carried_source(file, functions)

    def is_current(evaluator: Evaluator) -> bool:
        if not evaluator.parameters:
            return False
        if source:
            return evaluator.source_hash == source_hash(source)
        is_carried = stored_source(server.store, evaluator.source_hash).packed
        return not (is_carried or foundry.changed_notice(evaluator))

    own = (
        each for each in foundry.evaluators(server.store) if each.path == file and each.function in functions
    )
    found = {each.function: each for each in own if is_current(each)}
    if missing := [name for name in functions if name not in found]:
        # Probing is off, because it would call a slow function at points that nobody asked for.
        with foundry.registrar(server, options) as registrar:
            registration = registrar.confirm(
                registrar.inspect(file, only=missing, probe=False, source=source)
            )
        if refused := [each for each in registration.skipped if each.function in missing]:
            raise mistake(f"{refused[0].function} cannot be an evaluator. {refused[0].reason}")
        for remark in registration.warnings:
            options.watcher.warn(remark.reason)
        found |= {each.function: each for each in registration.registered}
    return found
