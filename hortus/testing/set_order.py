"""Checks whether a world depends on the order of a set, by replaying it in child processes."""

import ast
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import resolve_name
from pathlib import Path

import msgspec

from hortus.testing.findings import Finding
from hortus.testing.recording import Recording
from workers.usercode.origins import is_users

_TELLTALE_NAMES = {"set", "frozenset", "hash", "Set", "FrozenSet"}
_SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)


def first_finding(recording: Recording, fingerprints: dict[int, bytes], focus: range) -> Finding | None:
    """Replays in two child processes at once, which iterate over each set in opposite orders."""
    spec, world = recording.spec, recording.spec.world
    if world is None or world.module not in spec.sources or "<locals>" in world.name:
        return None
    if not _mentions_sets(Path(spec.sources[world.module].file), world.module, set()):
        return None
    task = msgspec.json.encode((recording, fingerprints, (focus.start, focus.stop)))
    with ThreadPoolExecutor() as threads:
        one, other = threads.map(partial(_replayed, task, 60 + len(recording.events) / 100), "01")
    if one == other:  # If both fail alike, the test has patched something that the children lack.
        return None
    finding = min(filter(None, (one, other)), key=lambda finding: finding.length)
    return msgspec.structs.replace(finding, cause="set_order", clue="")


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


def _mentions_sets(file: Path, module: str, seen: set[Path]) -> bool:
    """Whether this file, or one of the user's that it imports, can make a set. Most worlds need no child."""
    seen.add(file)
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError):
        return False
    if any(map(_makes_a_set, nodes)):
        return True
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for name in (name for node in nodes for name in _imported(node, package)):
        path = getattr(sys.modules.get(name), "__file__", None)
        if path and is_users(path) and Path(path) not in seen and _mentions_sets(Path(path), name, seen):
            return True
    return False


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


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
