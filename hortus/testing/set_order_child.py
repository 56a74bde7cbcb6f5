"""The child that replays a recording with its sets in another order. It reads its task on standard input.

Changing the hash seed alone leaves a set of two in the same order half the time. So users' files are also
compiled to sort their sets: ascending under seed 0, and descending otherwise. One order must differ from the run's.
"""

import ast
import builtins
import copy
import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

import msgspec

from hortus.testing.findings import Finding
from hortus.testing.recording import Recording
from hortus.testing.reference import Reference
from hortus.testing.replay import Replay
from workers.replay import rules_of
from workers.usercode import stored_code
from workers.usercode.isolation import PinnedLoader

_Task = tuple[Recording, dict[int, str], tuple[int, int]]
_HOOK = "_hortus_reordered"
_MAKERS = {"set", "frozenset", "union", "intersection", "difference", "symmetric_difference", "copy"}
_READERS = {"list", "tuple", "iter", "enumerate", "zip", "sorted", "min", "max", "join", "fromkeys", "extend"}
_IS_FALLING = os.environ.get("PYTHONHASHSEED") != "0"


def _hashes_by_seed(item: Any) -> bool:
    """Whether the item's hash depends on the hash seed. A number's does not, so its sets keep their order."""
    if dataclasses.is_dataclass(item):
        item = tuple(getattr(item, field.name) for field in dataclasses.fields(item))
    if isinstance(item, tuple | frozenset):
        return any(map(_hashes_by_seed, item))
    return isinstance(item, str | bytes | Enum) and not isinstance(item, int)


def _in_order(items: Iterable[Any]) -> Iterator[Any]:
    order = list(items)
    if any(map(_hashes_by_seed, order)):
        order.sort(key=repr, reverse=_IS_FALLING)
        if _IS_FALLING and len(order) % 2:  # Reversing leaves the middle one where it was.
            order.insert(0, order.pop(len(order) // 2))
    return iter(order)


class _Set(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return _in_order(super().__iter__())

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def pop(self) -> Any:
        if not self:
            return super().pop()
        self.remove(first := next(iter(self)))
        return first


class _FrozenSet(frozenset[Any]):
    def __iter__(self) -> Iterator[Any]:
        return _in_order(super().__iter__())


# Fingerprints and snapshots know a type by its name.
for _own, _name in ((_Set, "set"), (_FrozenSet, "frozenset")):
    _own.__module__, _own.__qualname__ = "builtins", _name


def _reordered(value: Any) -> Any:
    if type(value) is set:
        return _Set(value)
    return _FrozenSet(value) if type(value) is frozenset else value


class _Reorder(ast.NodeTransformer):
    """Wraps in `_reordered` each expression that may create a set or that is about to be iterated over."""

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        match node:
            case (
                ast.Set()
                | ast.SetComp()
                | ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.BitXor() | ast.Sub())
            ):
                return _hooked(node)
            case ast.For() | ast.comprehension():
                node.iter = _hooked(node.iter)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in _MAKERS:
                    return _hooked(node)
                if name in _READERS and node.args and not isinstance(node.args[0], ast.Starred):
                    node.args[0] = _hooked(node.args[0])
        return node


def _hooked(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(_HOOK, ast.Load()), [node], []), node)


def _compiled(source: ast.Module, file: str, *options: Any, **keywords: Any) -> Any:
    tree = ast.fix_missing_locations(_Reorder().visit(copy.deepcopy(source)))
    return compile(tree, file, *options, **keywords)


def _reorder_users_sets() -> None:
    vars(builtins)[_HOOK] = _reordered
    vars(stored_code)["compile"] = _compiled
    vars(stored_code)["_cached_code"] = lambda *_: None


def _first_finding(task: bytes) -> Finding | None:
    recording, fingerprints, focus = msgspec.json.decode(task, type=_Task)
    _reorder_users_sets()
    try:
        rules = rules_of(recording.spec, PinnedLoader())
    except Exception:  # The kit accepts worlds that another process cannot load.
        return None
    return Replay(recording, rules, Reference(fingerprints), range(*focus)).first_finding()


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What the world prints is not part of the answer.
        answer.write(msgspec.json.encode(_first_finding(sys.stdin.buffer.read())))
