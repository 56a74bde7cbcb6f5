"""Analyses the functions in a file's syntax tree, without running them."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_CONVERSIONS = ("array", "asarray", "asanyarray", "atleast_1d", "ravel", "list", "tuple")


class Usage(NamedTuple):
    """How a function uses its first parameter.

    length: the length that its indexing or unpacking needs, or 0 if it does neither.
    is_exact: the parameter is unpacked, so no other length will do.
    is_all: the parameter is used in no other way, so `length` needs no probing.
    required: how many positional parameters have no default.
    """

    length: int = 0
    is_exact: bool = False
    is_all: bool = False
    is_accessor: bool = False
    is_linear: bool = False
    is_starred: bool = False
    required: int = 0


def definitions(node: ast.AST) -> dict[str, Function | None]:
    """Returns the names that the file binds, in order, each with its function if the file defines one."""
    found: dict[str, Function | None] = {}
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                found[name] = child
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                found[name] = function
            case ast.Name(name, ast.Store()):
                found[name] = None
            case ast.If(test) if "__main__" in ast.unparse(test) and "==" in ast.unparse(test):
                pass
            case ast.stmt() | ast.Tuple() | ast.ExceptHandler() if not isinstance(child, ast.ClassDef):
                found |= definitions(child)
    return found


def decorators(tree: ast.Module) -> set[str]:
    used = (each for node in ast.walk(tree) for each in getattr(node, "decorator_list", ()))
    return {ast.unparse(each.func if isinstance(each, ast.Call) else each) for each in used}


def usage(function: Function | None) -> Usage:
    if function is None:
        return Usage()
    parameters = [*function.args.posonlyargs, *function.args.args]
    if not (first := parameters[0] if parameters else function.args.vararg):
        return Usage()
    name, lengths, unpacked = first.arg, [0], []
    is_all = not getattr(function, "decorator_list", None)  # A decorator may pass on anything.
    for use in _uses(function, first):
        match use:
            case ast.Subscript(slice=ast.Constant(int(index))):
                lengths.append(index + 1)
            case ast.Subscript(slice=ast.Slice(None | ast.Constant(), ast.Constant(int(end)), None)):
                lengths.append(end)
            case ast.Assign([ast.Tuple(parts) | ast.List(parts)]) if ast.Starred not in map(type, parts):
                unpacked.append(len(parts))
            case _:
                is_all = False
    is_exact = len(set(unpacked)) == 1 and is_all
    length, result = max(lengths + unpacked), _only_result(function)
    return Usage(
        length=length,
        is_exact=is_exact,
        is_all=is_all and length > 0,
        is_accessor=_is_element(result, name),
        is_linear=length > 0 and _is_linear(result, name),
        is_starred=not parameters,
        required=len(parameters) - len(function.args.defaults),
    )


def _uses(function: Function, parameter: ast.arg) -> Iterator[ast.AST]:
    """Yields the parent node of each use of the parameter, except for uses that preserve its length."""
    harmless: set[ast.AST] = {parameter}
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(target) as left], ast.Call(maker, [ast.Name(given) as right, *_])) if (
                target == given and ast.unparse(maker).rpartition(".")[2] in _CONVERSIONS
            ):
                harmless |= {left, right}
            case ast.AugAssign(target=left):
                harmless.add(left)
        for child in ast.iter_child_nodes(node):
            name = child.id if isinstance(child, ast.Name) else None
            name = child.arg if isinstance(child, ast.arg) else name
            if name == parameter.arg and child not in harmless:
                yield node


def _only_result(function: Function) -> ast.expr | None:
    if isinstance(function, ast.Lambda):
        return function.body
    match function.body[ast.get_docstring(function) is not None :]:
        case [ast.Return(result)]:
            return result
    return None


def _is_element(node: ast.expr | None, name: str) -> bool:
    match node:
        case ast.Call(ast.Name("float"), [inner]):
            return _is_element(inner, name)
        case ast.Subscript(ast.Name(indexed), ast.Constant() | ast.UnaryOp(operand=ast.Constant())):
            return indexed == name
    return False


def _is_linear(node: ast.expr | None, name: str) -> bool:
    """Whether it only adds and subtracts elements and numbers."""
    parts = ast.walk(node) if node else ()
    allowed = ast.BinOp | ast.UnaryOp | ast.Add | ast.Sub | ast.USub | ast.Constant | ast.Subscript | ast.Load
    return node is not None and all(
        isinstance(part, allowed) or getattr(part, "id", "") == name for part in parts
    )
