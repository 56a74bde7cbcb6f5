"""The source of one of the user's modules, and where in it a live function or variable came from."""

import __future__

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from contracts.annotations import annotations_of
from contracts.bundle import StoredModule
from contracts.errors import InvalidInput
from hortus.import_guard import IMPORTED_AT
from workers.usercode.fingerprints import (
    functions_of,
    is_importable,
    is_users_function,
    look_up,
    variable_fingerprint,
)
from workers.usercode.statements import (
    Definition,
    bound_names,
    code_digest,
    command_line_statements,
    functions_in,
    is_guard,
    may_repeat,
    nested,
)
from workers.usercode.stored_code import code_of_module

# Parsing every module of a large project would slow each start. This may find too much, but misses nothing.
_IMPORT = re.compile(rb"(?:\bfrom[ \t]+([\w.]+)[ \t]+|\b)import[ \t]+(\([^)]*|(?:\\\r?\n|[^\n#;])+)")

_as_imported = WeakKeyDictionary[ModuleType, tuple[object, bytes]]()


class ModuleSource:
    """`name` is the module's name in the bundle. `module` is None if this process has not imported it."""

    def __init__(self, name: str, file: str, source: bytes, module: ModuleType | None) -> None:
        self.name, self.file, self.source, self.module = name, file, source, module
        self.carried_code: list[CodeType] = []
        self.digests_in = cache(self._digests_in)

    @cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.source, self.file)
        except (SyntaxError, ValueError):
            raise self.changed() from None

    @cached_property
    def statements(self) -> Sequence[ast.stmt]:
        """Those that have run, in order."""
        return [each for each in self.tree.body if not is_guard(each)]

    @cached_property
    def command_line_statements(self) -> set[ast.stmt]:
        may_have_any = any(word in self.all_text() for word in (b"argv", b"parse_", b"docopt", b"input("))
        return command_line_statements(self.tree) if may_have_any else set()

    @cached_property
    def is_rewritten(self) -> bool:
        """Whether an import hook, such as pytest's, may have compiled it to other code than its source gives."""
        return not isinstance(getattr(self.module, "__loader__", None), SourceFileLoader | type(None) | type)

    @property
    def was_touched(self) -> bool:
        return Path(self.file).is_file() and Path(self.file).stat().st_ctime > IMPORTED_AT

    def bindings(self, name: str) -> list[ast.stmt]:
        """The statements that assign a global, or a class's attribute as in `Shop.rate`."""
        owner, _, last = name.rpartition(".")
        if not owner:
            return self._bindings.get(name, [])
        body = getattr(next(reversed(self.bindings(owner)), None), "body", ())
        return [each for each in body if last in bound_names(each)]

    def binding(self, name: str, value: Any) -> ast.stmt | None:
        """The statement that gave the name its value. In a notebook, a later one may have failed or never run."""
        found = self.bindings(name)
        fitting = (
            each for each in reversed(found) if not isinstance(each, Definition) or self.fits(each, value)
        )
        return next(fitting, found[-1] if found else None)

    def fits(self, definition: Definition, value: Any) -> bool:
        if isinstance(definition, ast.ClassDef) and isinstance(value, type):
            fields = [ast.unparse(each.target) for each in definition.body if isinstance(each, ast.AnnAssign)]
            if not set(fields) <= set(own := annotations_of(value)) or len(own) > len(fields):
                return False
            names = [each.name for each in definition.body if isinstance(each, Definition)]
            if not set(names) <= vars(value).keys():
                return False
            methods = (vars(value)[name] for name in names)
            return all(self.fits(definition, each) for each in methods if not isinstance(each, type))
        functions = [each for each in functions_of(value) if is_users_function(each)]
        return not functions or code_digest(functions[-1].__code__) in self.digests_in(definition)

    def spells_out(self, name: str) -> bool:
        """Whether one import, definition or literal gives the variable the value that it has now."""
        value = look_up(self.module, name)
        match self.bindings(name):
            case [ast.Import() | ast.ImportFrom(), *_]:
                return isinstance(value, ModuleType) or is_importable(value)
            case [ast.FunctionDef(decorator_list=[], args=parameters) as definition]:
                defaults = filter(None, (*parameters.defaults, *parameters.kw_defaults))
                is_plain = all(isinstance(each, ast.Constant) for each in defaults)
                return (
                    is_plain
                    and isinstance(value, FunctionType)
                    and not vars(value)
                    and self.fits(definition, value)
                )
            case [ast.Assign([ast.Name()], literal) | ast.AnnAssign(value=ast.expr() as literal)]:
                with suppress(ValueError, TypeError):
                    return variable_fingerprint(ast.literal_eval(literal)) == variable_fingerprint(value)
        return False

    def warn_if_edited(self, name: str, value: Any) -> None:
        """An edit to a constant changes no function, so only its literal can show it."""
        match self.bindings(name) if self.was_touched else []:
            case [ast.Assign(value=ast.Constant(literal))] if (
                type(literal) is type(value) and literal != value
            ):
                warnings.warn(
                    f"{self.file} has changed, and sets {name} to another value than it has in this process. The "
                    "run uses this process's. To use the file's, reload it or start Python again.",
                    stacklevel=1,
                )

    def may_repeat(self, statement: ast.stmt) -> bool:
        return statement not in self.command_line_statements or may_repeat(statement, self.source)

    def runs_in_workers(self, statement: ast.stmt) -> bool:
        return statement in self.statements

    def all_text(self) -> bytes:
        return self.source

    def has_code(self, code: CodeType) -> bool:
        return self._key_of(code) is not None

    def index_of(self, code: CodeType) -> int:
        """The place of a function that is carried by value, in the stored module's `functions`."""
        if code not in self.carried_code:
            self.carried_code.append(code)
        return self.carried_code.index(code)

    def imports(self) -> Iterator[str]:
        """The names of all the modules that it may import, at any time."""
        package = self.name if self.file.endswith("/__init__.py") else self.name.rpartition(".")[0]
        for base, listed in _IMPORT.findall(self.source):
            names = [name.decode() for name in re.findall(rb"[A-Za-z_][\w.]*", listed)]
            with suppress(ImportError, ValueError):
                home = resolve_name(base.decode(), package) if base else ""
                yield from (home, *(f"{home}.{name}" for name in names)) if home else names

    def stored(self) -> StoredModule:
        functions = tuple(str(self._key_of(code)) for code in self.carried_code)
        digest = sha256(self.source).hexdigest()
        return StoredModule(file=self.file, sha256=digest, source=self.source, functions=functions)

    def remember(self) -> None:
        """A later run of this process can then use this source, even if the file has been edited."""
        if self.module:
            _as_imported[self.module] = self.module.__spec__, self.source

    def changed(self) -> InvalidInput:
        return InvalidInput(
            "code_differs",
            f"{self.file} has changed since this process imported it, so workers would run other code than yours. "
            "Reload it with importlib.reload, or start Python again.",
        )

    @cached_property
    def _bindings(self) -> dict[str, list[ast.stmt]]:
        found: dict[str, list[ast.stmt]] = {}
        for statement in self.statements:
            for name in bound_names(statement):
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def _functions(self) -> dict[str, list[tuple[str, CodeType]]]:
        found: dict[str, list[tuple[str, CodeType]]] = {}
        for key, code in functions_in(self._compiled(self.source)).items():
            found.setdefault(code.co_qualname, []).append((key, code))
        return found

    def _key_of(self, code: CodeType) -> str | None:
        named = self._functions.get(code.co_qualname, [])
        last_first = named[::-1]  # In a notebook, the lines tell nothing and the last definition counts.
        nearest = sorted(last_first, key=lambda pair: abs(pair[1].co_firstlineno - code.co_firstlineno))
        same = (key for key, each in nearest if each == code or code_digest(each) == code_digest(code))
        return next(same, nearest[0][0] if nearest and self.is_rewritten else None)

    def _digests_in(self, statement: ast.stmt) -> set[str]:
        both = (
            self._compiled(ast.Module([statement], []), flag)
            for flag in (0, __future__.annotations.compiler_flag)
        )
        return {code_digest(code) for module in both for code in nested(module)}

    def _compiled(self, source: bytes | ast.Module, flags: int = 0) -> CodeType:
        try:
            with warnings.catch_warnings(action="ignore"):
                flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
                code: CodeType = compile(source, self.file, "exec", flags, dont_inherit=True)
                return code
        except (SyntaxError, ValueError):
            raise self.changed() from None


def source_of(module: ModuleType) -> tuple[str, bytes] | None:
    """A module's file and what was in it when it was imported, as far as that is known. None if it has no source."""
    file = vars(module).get("__file__")
    if stored := code_of_module(module):
        return (str(file), stored.source_of(module.__name__)) if file else None
    if not isinstance(file, str) or file.endswith((".so", ".pyc")):
        return None
    spec, known = _as_imported.get(module, (None, None))
    path = Path(file).resolve()
    today = path.read_bytes() if path.is_file() else None
    if known is None or spec is not module.__spec__ or known == today:
        return None if today is None else (str(path), today)
    warnings.warn(
        f"{path} has changed since it was imported. The run uses the code as imported.", stacklevel=1
    )
    return str(path), known


def file_of(name: str) -> str | None:
    """The Python file of a module that has not been imported. Finding it runs no code."""
    package, _, _ = name.rpartition(".")
    with suppress(ImportError, ValueError, KeyError):
        spec = (
            PathFinder.find_spec(name.rpartition(".")[2], _folders_of(package))
            if package
            else find_spec(name)
        )
        return spec.origin if spec and spec.origin and spec.origin.endswith(".py") else None
    return None


def _folders_of(package: str) -> list[str]:
    if package in sys.modules:
        return list(getattr(sys.modules[package], "__path__", ()))
    outer, _, last = package.rpartition(".")
    spec = PathFinder.find_spec(last, _folders_of(outer)) if outer else find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []
