"""Converts the Python arguments of `hortus.solve` to the keys of a problem file, and registers its functions."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from hortus.optimize import foundry
from hortus.optimize.solve.problem import mistake
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server

Function = str | Callable[..., Any]


def as_problem_keys(keys: Mapping[str, Any], server: Server, options: ResumeOptions) -> dict[str, Any]:
    """Replaces arrays with lists, and functions and triples with text. Other values are left for `Problem` to check."""
    keys = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in keys.items()}
    constraints = keys.get("constraints")
    listed = constraints if isinstance(constraints, list | tuple) else ()
    named = [keys.get("objective"), *(each[0] for each in listed if _is_triple(each))]
    ids = _registered(filter(callable, named), server, options)

    def name(function: Any) -> Any:
        return ids[_origin(function)] if callable(function) else function

    keys["objective"] = name(keys.get("objective"))
    if listed:
        keys["constraints"] = [f"{name(c[0])} {c[1]} {c[2]}" if _is_triple(c) else c for c in listed]
    return keys


def _is_triple(constraint: object) -> bool:
    return isinstance(constraint, tuple | list) and len(constraint) == 3


def _registered(
    functions: Iterable[Callable[..., Any]], server: Server, options: ResumeOptions
) -> dict[tuple[str, str], str]:
    """Returns each function's evaluator id by file and name. Only new or changed functions are registered."""
    origins = dict.fromkeys(map(_origin, functions))
    current = (each for each in foundry.evaluators(server.store) if each.origin in origins)
    ids = {each.origin: each.evaluator_id for each in current if not foundry.changed_notice(each)}
    missing = defaultdict(list)
    for file, name in origins:
        if (file, name) not in ids:
            missing[file].append(name)
    for file, names in missing.items():
        # Probing is off, because it would call a slow function at points that nobody asked for.
        with foundry.registrar(server, options) as registrar:
            registration = registrar.confirm(registrar.inspect(file, only=names, probe=False))
        ids |= {each.origin: each.evaluator_id for each in registration.registered}
        if refused := [each for each in registration.skipped if each.function in names]:
            raise mistake(f"{refused[0].function} cannot be an evaluator. {refused[0].reason}")
    return ids


def _origin(function: Callable[..., Any]) -> tuple[str, str]:
    """Returns the file that defines the function, and the function's name in it."""
    module = sys.modules.get(getattr(inspect.unwrap(function), "__module__", ""))
    file = getattr(module, "__file__", None)
    names = [name for name, value in vars(module).items() if value is function] if module else []
    if not (file and names and Path(file).is_file()):
        raise mistake(
            f"Workers cannot load {getattr(function, '__name__', repr(function)):.60}, because it is not defined at "
            "the top level of a .py file. Move it there and import it. In a notebook, `%%writefile model.py` does that."
        )
    own = getattr(function, "__name__", None)
    return str(Path(file).resolve()), own if own in names else names[0]
