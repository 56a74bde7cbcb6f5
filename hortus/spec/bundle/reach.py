"""Following the user's functions and classes to the globals that they read."""

import ast
import dis
import re
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from enum import Enum
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Annotated, Any, Literal, get_args, get_origin

from contracts.annotations import annotations_of
from contracts.bundle import NOTEBOOK
from contracts.value_types import Unsupported
from contracts.values import Canonical
from hortus.spec.bundle.main_module import is_library, names_read, no_source, outside_functions
from hortus.spec.bundle.module_source import ModuleSource
from hortus.spec.bundle.modules import Modules
from workers.usercode.fingerprints import functions_of, is_importable, is_users_function, look_up, size_of
from workers.usercode.origins import is_users_module
from workers.usercode.statements import changed_names, nested

_RUN_TEXT = {"eval", "exec"}
_READ_ANY_GLOBAL = {"globals", *_RUN_TEXT}
_READ_ANY_ATTRIBUTE = {"getattr", "vars", *_READ_ANY_GLOBAL}
_MADE_BY_LIBRARIES = ("__", "_abc_", "_is_protocol", "_is_runtime")


class Reach:
    """It calls `need` with each module and variable that it reaches, and `define` with each class.

    assigned, filled: the globals that the functions assign, and those that they may put items in.
    held_modules: those that a variable holds, and that any of the functions may be handed.
    """

    def __init__(
        self, modules: Modules, need: Callable[[str, str], None], define: Callable[[type], object]
    ) -> None:
        self._modules, self._need, self._define = modules, need, define
        self._visited: dict[int, FunctionType] = {}
        self._attribute_names: set[str] = set()
        self._classes: list[type] = []
        self.held_modules: list[Any] = []
        self.assigned, self.filled = set[tuple[str, str]](), set[tuple[str, str]]()

    def function(self, function: FunctionType) -> None:
        """Reach the globals that it reads."""
        if id(function) in self._visited or not is_users_function(function):
            return
        self._visited[id(function)] = function
        source = self._modules.include(function.__globals__["__name__"])
        if source and _has_source(function, source):
            self._code(function.__code__, function.__globals__)

    def attributes(self) -> None:
        """Reach what any of the functions so far may find by an attribute: in a user's module, or as a subclass."""
        self._attributes(list(self.held_modules), self._attribute_names)
        for base in self._classes if "__subclasses__" in self._attribute_names else ():
            subclasses: list[type] = type.__subclasses__(base)
            for cls in filter(is_importable, subclasses):
                self._definition(cls)

    def class_(self, cls: type, module: str, name: str) -> None:
        """Reach its bases, the types of its fields, and its attributes."""
        self._classes.append(cls)
        source = self._modules.included[module]
        made_by = source.binding(name, cls)
        if made_by is None and source.file == NOTEBOOK:
            raise no_source(name)
        may_differ = source.was_touched and not source.is_rewritten
        if may_differ and isinstance(made_by, ast.ClassDef) and not source.fits(made_by, cls):
            raise source.changed()
        bases = *vars(cls).get("__orig_bases__", ()), *cls.__bases__
        for kind in (*bases, *annotations_of(cls).values()):
            self.annotation(kind, module)
        if made_by and "." not in name:
            self._functions_in(made_by, module)
        for attribute, value in vars(cls).items():
            if _is_users_attribute(cls, attribute, value, source):
                self._need(module, f"{name}.{attribute}")

    def annotation(self, kind: Any, module: str) -> None:
        if isinstance(text := getattr(kind, "__forward_arg__", kind), str):
            for word in re.findall(r"(?<![\w.])\w+", text):
                self._need(module, word)
        elif isinstance(kind, type):
            self._definition(kind)
        if (origin := get_origin(kind)) is Annotated:  # It may hold a validator.
            _Finder(self._definition).fingerprint(kind.__metadata__)
        # The origin of a bare `Generic` is itself.
        if origin is not Literal and origin is not kind:
            for part in filter(None, (origin, *get_args(kind)[: 1 if origin is Annotated else None])):
                self.annotation(part, module)

    def what_made(self, value: Any, module: str, name: str) -> None:
        """An object that is not carried may still hold functions of the user's, whose globals are needed too."""
        _Finder(self._definition).fingerprint(value)
        if not (source := self._modules.included.get(module)) or isinstance(value, type | ModuleType):
            return
        registering = (each for each in source.statements if name in changed_names(each))
        for statement in (*source.bindings(name)[-1:], *registering):
            self._functions_in(statement, module)

    def _functions_in(self, statement: ast.stmt, module: str) -> None:
        """A library may keep a function that the statement gives it, such as a default factory, to call later."""
        home = sys.modules[module]
        for name in (*names_read(statement), getattr(statement, "name", "")):
            thing = look_up(home, name)
            if callable(thing) and is_users_module(getattr(thing, "__module__", None)):
                self._need(module, name)
        for node in outside_functions(statement):
            if isinstance(node, ast.Lambda):
                constants = compile(ast.Expression(node), "<lambda>", "eval").co_consts
                self._code([each for each in constants if isinstance(each, CodeType)][-1], vars(home))

    def _code(self, outermost: CodeType, home: dict[str, Any]) -> None:
        codes = list(nested(outermost))
        steps = [each for code in codes for each in dis.get_instructions(code)]
        read = [each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")]
        attributes = {word for code in codes for word in code.co_names}
        self.assigned |= {(home["__name__"], each.argval) for each in steps if each.opname == "STORE_GLOBAL"}
        if "setdefault" in attributes or any(each.opname == "STORE_SUBSCR" for each in steps):
            self.filled |= {(home["__name__"], name) for name in read}
        reads_any_attribute = not _READ_ANY_ATTRIBUTE.isdisjoint(read)
        read += _read_by_name(home, codes, read, attributes)
        for name in dict.fromkeys(read):
            self._need(home["__name__"], name)
        modules = [home.get(name) for name in read]
        for name in (each.argval for each in steps if each.opname == "IMPORT_NAME"):
            relative = f"{home.get('__package__') or ''}.{name}".strip(".")
            modules += map(sys.modules.get, (name, name.partition(".")[0], relative))
        self.held_modules += modules
        self._attribute_names |= attributes
        if reads_any_attribute:
            self._attributes(modules, None)

    def _attributes(self, things: list[Any], names: Container[str] | None) -> None:
        """Of those of the things that are the user's modules. With no `names`, any attribute may be read."""
        seen = set()
        for module in things:
            if (
                isinstance(module, ModuleType)
                and module not in seen
                and self._modules.include(module.__name__)
            ):
                seen.add(module)
                for name in [each for each in vars(module) if names is None or each in names]:
                    self._need(module.__name__, name)
                    things.append(vars(module)[name])

    def _definition(self, thing: Any) -> None:
        if isinstance(thing, FunctionType):
            self.function(thing)
        elif isinstance(thing, type) and is_users_module(thing.__module__):
            with suppress(Unsupported):
                self._define(thing)


def _has_source(function: FunctionType, source: ModuleSource) -> bool:
    """False for one that a library has generated. Raises if the user wrote it, and its source is lost."""
    assert source.module is not None
    if vars(source.module) is function.__globals__ and source.has_code(function.__code__):
        return True
    if function.__code__.co_filename.startswith("<") and function.__name__.startswith("__"):
        return False
    if source.file == NOTEBOOK:
        raise no_source(function.__qualname__)
    if source.was_touched or function.__code__.co_filename == vars(source.module).get("__file__"):
        raise source.changed()
    return False


def _is_users_attribute(cls: type, name: str, value: Any, source: ModuleSource) -> bool:
    """Whether the user gave it to the class, and not Python or a library such as dataclasses."""
    if name.startswith("__annotate"):  # Python 3.14 compiles the annotations into a function.
        return False
    if functions := [each for each in functions_of(value) if is_users_function(each)]:
        code = functions[-1].__code__
        return not (name.startswith("__") and code.co_filename.startswith("<")) or source.has_code(code)
    is_field = isinstance(value, MemberDescriptorType | GetSetDescriptorType) or issubclass(cls, Enum | tuple)
    is_pydantics = name.startswith("model_") and hasattr(cls, "__pydantic_fields__")
    return not (is_field or is_pydantics or name.startswith(_MADE_BY_LIBRARIES))


def _read_by_name(
    home: dict[str, Any], codes: list[CodeType], read: list[str], attributes: set[str]
) -> list[str]:
    """The globals that a function may find through a text. Only running it would tell for certain."""
    if _READ_ANY_GLOBAL.isdisjoint(read) and not ("getattr" in read and "modules" in attributes):
        # pandas looks up the `@limit` of `frame.query("price > @limit")` in its caller.
        return re.findall(r"@(\w+)", _texts(home, codes, read)) if attributes & {"eval", "query"} else []
    words = re.findall(r"\w+", _texts(home, codes, read))
    prefixes = tuple(word for word in words if word.endswith("_"))
    runs_text = not _RUN_TEXT.isdisjoint(read)

    def may_be_found(name: str, value: Any) -> bool:
        if name.startswith(prefixes) or isinstance(value, int | float | str) or is_users_function(value):
            return True
        return runs_text and (is_library(value) or isinstance(value, BuiltinFunctionType))

    return words + [name for name in home if not name.startswith("_") and may_be_found(name, home[name])]


def _texts(home: dict[str, Any], codes: list[CodeType], read: list[str]) -> str:
    """Those in a function's code, and those in the globals that it reads."""
    constants = [each for code in codes for each in code.co_consts]
    return " ".join(each for each in (*constants, *map(home.get, read)) if isinstance(each, str))


class _Finder(Canonical):
    """Walks an object, within limits, only to show the functions and classes inside it."""

    def __init__(self, found: Callable[[Any], None]) -> None:
        super().__init__()
        self._found, self._left = found, 20_000

    def tree(self, value: Any) -> Any:
        self._left -= 1
        return super().tree(value) if self._left > 0 and size_of(value) < self._left else None

    def other(self, value: Any) -> Any:
        self._found(value)
        if isinstance(value, FunctionType):  # A library's may have captured the user's, as a decorator does.
            self.number(value)
            return self.tree((value.__defaults__, value.__closure__))
        if isinstance(value, CellType):
            with suppress(ValueError):  # It is empty.
                return self.tree(value.cell_contents)
        return super().other(value)
