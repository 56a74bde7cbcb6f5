"""The error codes and pause reasons that the source can give, found by reading it.

The scan first finds each class and function that takes a text named `code`: the errors, holds, results and
their helpers. It then collects the literals that calls pass there, following variables, constants and tables.
It goes by names alone, so code may move between files. Pause reasons are found in the same way.
"""

import ast
import re
from collections import ChainMap, defaultdict
from itertools import product

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
CODE = re.compile(r"[a-z][a-z0-9_]*")


class Source:
    """All the Python and Lua below some folders."""

    def __init__(self, folders):
        self._lua = "\n".join(file.read_text() for folder in folders for file in folder.rglob("*.lua"))
        modules = [ast.parse(file.read_text()) for folder in folders for file in folder.rglob("*.py")]
        # Any module may import a constant from another.
        self._top = bindings(node for module in modules for node in module.body)
        constants = {name: bound for name, bound in self._top.items() if name.isupper()}
        self._nodes = [pair for module in modules for pair in with_scopes(module, ChainMap(constants))]
        self._definitions = defaultdict(list)
        for node, _ in self._nodes:
            if isinstance(node, (ast.ClassDef, *FUNCTIONS)):
                self._definitions[node.name].append(node)

    def error_codes(self):
        """Each code, with the names of the classes and functions that are given it."""
        return self._given_as("code")

    def pause_reasons(self):
        """A run that a hold has paused gives the hold's kind as its reason."""
        ((literal, _),) = self._top["HoldKind"]
        kinds = {node.value for node in ast.walk(literal) if isinstance(node, ast.Constant)}
        in_lua = re.findall(r'(?:\bpause\(|"pause_reason", )"(\w+)"', self._lua)
        stops = self._given_as("reason", by=re.compile("pause|stop"))
        return {*kinds, *in_lua, *stops, *self._given_as("pause_reason")}

    def _given_as(self, name, by=None):
        """The literals that are passed as `name`, or stored under that key or attribute."""
        found = defaultdict(set)
        for node, scope in self._nodes:
            given = []
            if isinstance(node, ast.Call) and (by is None or by.search(name_of(node.func))):
                given = self._arguments(node, name, scope)
            elif isinstance(node, ast.Dict) and by is None:
                pairs = zip(node.keys, node.values, strict=True)
                given = [value for key, value in pairs if getattr(key, "value", None) == name]
                given = [value for value in given if not name_of(value).isupper()]  # Such as a column's type.
            elif isinstance(node, ast.Assign) and by is None:
                given = [node.value for target in node.targets if getattr(target, "attr", None) == name]
            for text in (text for each in given for text in texts(each, scope) if CODE.fullmatch(text)):
                found[text].add(name_of(getattr(node, "func", None)))
        return dict(found)

    def subclasses(self, name):
        """The name, and those of all the classes that derive from it."""
        classes = (node for node, _ in self._nodes if isinstance(node, ast.ClassDef))
        direct = {node.name for node in classes if name in map(name_of, node.bases)} - {name}
        return {name}.union(*map(self.subclasses, direct))

    def _arguments(self, call, name, scope):
        yield from (keyword.value for keyword in call.keywords if keyword.arg == name)
        for callee in {name_of(each) for each in (call.func, *values(call.func, scope))}:
            for place in {each.index(name) for each in self._parameters(callee) if name in each}:
                for index, argument in enumerate(call.args[: place + 1]):
                    if isinstance(argument, ast.Starred):
                        yield from items(argument.value, place - index, scope)
                    elif index == place:
                        yield argument

    def _parameters(self, name):
        """The positional parameters of each class and function of that name."""
        for node in self._definitions.get(name, ()):
            if isinstance(node, FUNCTIONS):
                yield parameters_of(node)
            elif inits := [each for each in node.body if getattr(each, "name", None) == "__init__"]:
                yield parameters_of(inits[0])
            else:
                own = [name_of(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
                bases = {name_of(base) for base in node.bases} - {name}
                inherited = [each for base in bases for each in self._parameters(base)]
                yield from ([*each, *own] for each in inherited or [[]])


def parameters_of(function):
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args) if each.arg != "self"]


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


def with_scopes(node, scope):
    """Each node, with the variables that it can see."""
    if isinstance(node, ast.Module):
        scope = scope.new_child(bindings(node.body))
    elif isinstance(node, FUNCTIONS):
        scope = scope.new_child(bindings(ast.walk(node)))
    yield node, scope
    for child in ast.iter_child_nodes(node):
        yield from with_scopes(child, scope)


def bindings(nodes):
    """What each name is assigned: an expression, and its place there if that is unpacked."""
    found = defaultdict(list)
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            for target in getattr(node, "targets", None) or [node.target]:
                names = enumerate(target.elts) if isinstance(target, ast.Tuple) else [(None, target)]
                for place, each in names:
                    if isinstance(each, ast.Name):
                        found[each.id].append((node.value, place))
    return dict(found)


def values(node, scope):
    """The expressions that `node` may stand for."""
    match node:
        case ast.IfExp():
            choices = [node.body, node.orelse]
        case ast.BoolOp():
            choices = node.values
        case ast.Call(func=ast.Name(id="str"), args=[argument]):
            choices = [argument]
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(value=table, attr="get")):
            choices = [
                row for each in values(table, scope) if isinstance(each, ast.Dict) for row in each.values
            ]
        case ast.Name(id=name) | ast.Attribute(attr=name) if scope.get(name) and (
            isinstance(node, ast.Name) or name.isupper()
        ):
            bound, scope = scope[name], scope.new_child({name: []})  # This ends a cycle, as in `a = a or b`.
            choices = [
                each
                for value, place in bound
                for each in ([value] if place is None else items(value, place, scope))
            ]
        case _:
            return [node]
    return [value for choice in choices for value in values(choice, scope)]


def items(node, place, scope):
    """What may be at one place of a tuple."""
    rows = (row for row in values(node, scope) if isinstance(row, ast.Tuple))
    return [item for row in rows for item in row.elts[place : place + 1]]


def texts(node, scope):
    for value in values(node, scope):
        if isinstance(value, ast.Constant) and isinstance(value.value, str):
            yield value.value
        elif isinstance(value, ast.FormattedValue):
            yield from texts(value.value, scope)
        elif isinstance(value, ast.JoinedStr):
            yield from map("".join, product(*(texts(part, scope) for part in value.values)))
