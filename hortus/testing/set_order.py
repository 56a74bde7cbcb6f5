"""Checks whether a world depends on the order of a set, by replaying it in child processes."""

import ast
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from contracts.bundle import Bundle, StoredModule, Variable
from contracts.errors import InvalidInput
from contracts.stored_spec import StoredSpec
from contracts.world import World
from hortus.spec.bundle.bundler import Bundler
from hortus.spec.code_refs import code_of
from hortus.spec.pin import with_bundle
from hortus.testing.findings import Finding
from hortus.testing.recording import Recording
from workers.usercode.statements import Definition, bound_names, is_guard

_TELLTALE_NAMES = {"set", "frozenset", "hash", "Set", "FrozenSet"}
_SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)


def first_finding(
    recording: Recording, world: World[Any], fingerprints: dict[int, str], focus: range
) -> Finding | None:
    """Replays in two child processes at once, which iterate over each set in opposite orders."""
    spec = _with_code(recording.spec, world)
    if spec is None:
        return None
    task = msgspec.json.encode((replace(recording, spec=spec), fingerprints, (focus.start, focus.stop)))
    with ThreadPoolExecutor() as threads:
        one, other = threads.map(partial(_replayed, task, 60 + len(recording.events) / 100), "01")
    if one == other:  # If both fail alike, the test has patched something that the children lack.
        return None
    finding = min(filter(None, (one, other)), key=lambda finding: finding.length)
    return replace(finding, cause="set_order", clue="")


def _replayed(task: bytes, timeout_s: float, hash_seed: str) -> Finding | None:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "hortus.testing.set_order_child"],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            input=task,
            capture_output=True,
            timeout=timeout_s,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        said = (error.stderr or b"").decode(errors="replace")[-2_000:]
        warnings.warn(f"The order of sets was not checked. {error}\n{said}", stacklevel=1)
        return None
    finding: Finding | None = msgspec.json.decode(child.stdout, type=Finding | None)
    return finding


def _with_code(spec: StoredSpec, world: World[Any]) -> StoredSpec | None:
    """The spec with its world's code, as workers would get it. None if it has no sets, or cannot be carried."""
    with suppress(InvalidInput), warnings.catch_warnings(action="ignore"):
        named = code_of(world, bundler := Bundler())
        if (bundle := bundler.build()) and _mentions_sets(bundle):
            # The children rewrite all functions, so the fingerprints of those must not be compared.
            return with_bundle(
                replace(spec, world=named), replace(bundle, python="", variables=_but_for_sets(bundle))
            )
    return None


def _but_for_sets(bundle: Bundle) -> tuple[Variable, ...]:
    """What an import makes from a set would be in another order the next time, so the children make their own."""
    from_sets = set[tuple[str, str]]()
    for module, stored in bundle.modules.items():
        for statement in _tree(stored).body[: stored.set_up]:
            nodes = (
                [] if is_guard(statement) or isinstance(statement, Definition) else list(ast.walk(statement))
            )
            if any(_makes_a_set(node) or (module, getattr(node, "id", "")) in from_sets for node in nodes):
                from_sets.update((module, name) for name in bound_names(statement))
    return tuple(each for each in bundle.variables if (each.module, each.name) not in from_sets)


def _tree(module: StoredModule) -> ast.Module:
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        return ast.parse(module.source or Path(module.file).read_bytes())
    return ast.Module([], [])


def _mentions_sets(bundle: Bundle) -> bool:
    """Whether the user's code can make a set. Most worlds need no child."""
    return any(_makes_a_set(node) for each in bundle.modules.values() for node in ast.walk(_tree(each)))


def _makes_a_set(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp():
            return True
        case ast.Name(id=name):
            return name in _TELLTALE_NAMES
        case ast.BinOp(op=operator) if isinstance(operator, _SET_OPERATORS):
            sides = map(ast.unparse, (node.left, node.right))
            return any(side.endswith((".keys()", ".items()")) for side in sides)
    return False
