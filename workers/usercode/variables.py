"""Giving loaded modules the variables that the caller had, and checking those that could not be carried."""

import ast
import os
from collections.abc import Callable, Container
from importlib import import_module
from pkgutil import resolve_name
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from contracts.aliases import current_module, current_name
from contracts.bundle import Bundle, Variable
from contracts.errors import InvalidInput
from contracts.values import Decoder
from workers.redaction import is_secret_name
from workers.usercode.fingerprints import MISSING, PYTHON, look_up, variable_fingerprint

Key = tuple[str, str]
FindCode = Callable[[str, str], tuple[CodeType, ast.AST | None]]


class _VariableDecoder(Decoder):
    """`outermost` is the variable's own object as soon as that exists, which may be before it is filled."""

    outermost: Any = MISSING
    _depth = 0

    def value(self, node: Any) -> Any:
        self._depth += 1
        made = super().value(node)
        self._depth -= 1
        return made

    def number(self, made: Any) -> None:
        super().number(made)
        if self._depth == 1:
            self.outermost = made


class Variables:
    """`overridden` has those whose value was not the one that their module gave them by itself."""

    def __init__(self, bundle: Bundle, modules: dict[str, ModuleType], find_code: FindCode) -> None:
        self.overridden: set[Key] = set()
        self.warnings: dict[str, str] = {}
        self._bundle, self._modules, self._find_code = bundle, modules, find_code
        self._all = {(each.module, each.name): each for each in bundle.variables}
        self._restored: set[Key] = set()
        self._under_way: dict[Key, _VariableDecoder] = {}
        self._shared: dict[Key, Any] = {}
        self._comparing: set[Key] = set()

    def is_carried(self, module: str, name: str) -> bool:
        return (module, name) in self._all and self._all[module, name].value is not None

    def is_needed(self, module: str, name: str) -> bool:
        return (module, name) in self._all

    def restore_all(self, modules: Container[str]) -> None:
        """This comes after the modules have run, since they may have changed each other's variables."""
        chosen = [key for key in self._all if key[0] in modules]
        self._restored.difference_update(chosen)
        for key in chosen:
            self.restore(*key)
        for variable in map(self._all.__getitem__, chosen):
            if variable.value is None and variable.fingerprint and self._bundle.python == PYTHON:
                self._check(variable)

    def restore(self, module: str, name: str) -> None:
        key = module, name
        variable = self._all.get(key)
        if key in self._restored or variable is None or variable.value is None:
            return
        is_equal = bool(module) and self._matches(variable)
        if not (is_equal and self._shares_alike(variable)):
            self._under_way[key] = decoder = _VariableDecoder(self._other)
            try:
                value = decoder.decode(variable.value)
            finally:
                self._under_way.pop(key, None)
            if key in self._restored:  # One of its parts contains it, and has had it decoded.
                return
            if module:
                owner, _, attribute = name.rpartition(".")
                home = self._modules[module]
                setattr(look_up(home, owner) if owner else home, attribute, value)
                if not is_equal:
                    self.overridden.add(key)
            else:
                self._shared[key] = value
        self._restored.add(key)

    def decode(self, data: bytes) -> Any:
        return Decoder(self._other).decode(data)

    def _matches(self, variable: Variable) -> bool:
        value = look_up(self._modules[variable.module], variable.name)
        if value is MISSING or not variable.fingerprint:
            return False
        if self._is_other_bytecode(variable):
            return True
        return variable_fingerprint(value) == variable.fingerprint

    def _shares_alike(self, variable: Variable) -> bool:
        """Whether it holds the very objects that other variables do, where the caller's did, and not copies."""
        key = variable.module, variable.name
        if not variable.shares or self._is_other_bytecode(variable):
            return True
        if key in self._comparing:  # It and another contain each other, so both are decoded.
            return False
        self._comparing.add(key)
        try:
            shared = [self._named(*each) for each in variable.shares]
        finally:
            self._comparing.remove(key)
        value = look_up(self._modules[variable.module], variable.name)
        return key in self._restored or variable_fingerprint(value, shared) == variable.sharing

    def _is_other_bytecode(self, variable: Variable) -> bool:
        """A definition's fingerprints cannot be compared across versions of Python."""
        return variable.is_definition and self._bundle.python != PYTHON

    def _check(self, variable: Variable) -> None:
        if self._matches(variable):
            return
        file = self._bundle.modules[variable.module].file
        if look_up(self._modules[variable.module], variable.name) is MISSING and not variable.is_definition:
            raise InvalidInput(
                "unloadable",
                f"Workers cannot be given {variable.name} of {file}, because it is not plain data, and no statement "
                "that they run makes it. Make it at the top level of the file.",
            )
        problem = (
            f"Workers cannot be given {variable.name} of {file}, and running its statements again makes another "
            "value than yours. Make it in one statement, as in `model = Model(seed=0).fit(x, y)`, and do not change "
            "it afterwards."
        )
        if variable.must_match:
            raise InvalidInput("code_differs", problem)
        self.warnings[f"{variable.module}.{variable.name}"] = problem

    def _named(self, module: str, name: str) -> Any:
        key = module, name
        if (decoder := self._under_way.get(key)) and decoder.outermost is not MISSING:
            return decoder.outermost  # It contains itself.
        if module and module not in self._bundle.modules:
            return resolve_name(f"{current_module(module)}:{current_name(module, name)}")
        home = import_module(module) if module else None
        self.restore(*key)
        if (value := look_up(home, name) if home else self._shared[key]) is MISSING:
            raise NameError(f"{name} is not defined")
        return value

    def _other(self, decoder: Decoder, node: list[Any]) -> Any:
        match node:
            case ["named", module, name]:
                return self._named(module, name)
            case ["module", name]:
                return import_module(name)
            case ["environment", before, name, after]:
                if name not in os.environ and not is_secret_name(name):  # Not every role needs each key.
                    self.warnings[name] = (
                        f"Your code's values come from {name}, which is not set for a worker."
                    )
                return decoder.value(before) + os.environ.get(name, "") + decoder.value(after)
            case ["cell"]:
                decoder.number(cell := CellType())
                return cell
        return self._function(decoder, *node[1:])

    def _function(
        self, decoder: Decoder, module: str, index: int, cells: Any, attributes: Any, contents: Any
    ) -> Any:
        home = import_module(module)
        code, definition = self._find_code(module, self._bundle.modules[module].functions[index])
        closure = decoder.value(cells)
        decoder.number(function := FunctionType(code, vars(home), closure=closure))
        attributes = decoder.value(attributes)  # Objects are numbered in the order that they were encoded.
        for place, value in decoder.value(contents):  # Only now, since a function may capture itself.
            closure[place].cell_contents = value
        if isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
            parameters = (node for node in ast.walk(definition.args) if isinstance(node, ast.arg))
            function.__annotations__ = {
                each.arg: ast.unparse(each.annotation) for each in parameters if each.annotation
            }
        for name, value in attributes.items():
            setattr(function, name, value)
        return function
