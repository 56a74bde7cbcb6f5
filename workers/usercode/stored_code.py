"""Importing the modules of a bundle, apart from any others of the same names.

One process may hold several versions of a module. So a bundle's modules are in `sys.modules` for certain only
while it is `active`, and each of them has an `__import__` that finds the others at any time.
"""

import __future__

import ast
import builtins
import linecache
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

from contracts.bundle import Bundle, StoredModule
from contracts.errors import InvalidInput
from contracts.stored_spec import BY_VALUE, CodeRef
from workers.usercode import loader, statements
from workers.usercode.fingerprints import MISSING, look_up
from workers.usercode.origins import where
from workers.usercode.variables import Variables

_lock = threading.RLock()
_owners = WeakValueDictionary[int, "StoredCode"]()  # By the id of a class or a function that it has loaded.


class StoredCode:
    """With `stays`, the modules remain in `sys.modules` afterwards, for code that imports them by other means."""

    def __init__(self, bundle: Bundle, import_path: Sequence[str] = (), *, stays: bool = False) -> None:
        self.bundle, self._import_path, self._stays = bundle, import_path, stays
        self.modules: dict[str, ModuleType] = {}
        self.variables = Variables(bundle, self.modules, self._find_code)
        self._packages = {name.partition(".")[0] for name in bundle.modules}
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._compiled = cache(self._compile)
        self._is_active = False
        self._failures: list[str] = []
        self._objects: dict[int, Any] = {}

    def has_loaded(self, code: CodeRef) -> bool:
        return code.config in self._objects if code.module == BY_VALUE else code.module in self.modules

    def load(self, code: CodeRef) -> Any:
        with self.active():
            if code.module != BY_VALUE:
                thing = loader.built(code, self._require(self.import_module(code.module), code.name))
            elif (thing := self._objects.get(code.config)) is None:
                data = self.bundle.objects[code.config]
                thing = self._objects[code.config] = self._with_variables(lambda: self.variables.decode(data))
        _owners[id(thing if callable(thing) else type(thing))] = self
        return thing

    def import_module(self, name: str) -> ModuleType:
        with self.active():
            module: ModuleType = self._with_variables(lambda: import_module(name), again=True)
            return module

    def source_of(self, name: str) -> bytes:
        stored = self.bundle.modules[name]
        if stored.source is not None:
            return stored.source
        with suppress(OSError):
            if sha256(source := Path(stored.file).read_bytes()).hexdigest() == stored.sha256:
                return source
        raise InvalidInput(
            "code_changed", f"{stored.file} was not stored, and has changed or gone since the run began."
        )

    @contextmanager
    def active(self) -> Iterator[None]:
        with _lock:
            if self._is_active:
                yield
                return
            hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if self._owns(name)}
            sys.modules.update(self.modules)
            finder: Any = self
            sys.meta_path.insert(0, finder)
            self._is_active, own_argv = True, sys.argv
            sys.argv = list(self.bundle.argv) or own_argv
            try:
                with loader.importing(self._import_path):
                    yield
            finally:
                self._is_active, sys.argv = False, own_argv
                sys.meta_path.remove(finder)
                self.modules.update(
                    {name: sys.modules[name] for name in list(sys.modules) if self._owns(name)}
                )
                if not self._may_stay(hidden):
                    for name in self.modules:
                        sys.modules.pop(name, None)
                    sys.modules.update(hidden)

    @contextmanager
    def visible(self) -> Iterator[None]:
        """As `active`, but quick if all the modules are in `sys.modules` already, as they mostly are in a worker."""
        with _lock:
            is_there = all(sys.modules.get(name) is self.modules.get(name, 0) for name in self.bundle.modules)
            with nullcontext() if is_there else self.active():
                yield

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        """Python's import system calls this while the code is active."""
        if stored := self.bundle.modules.get(name):
            file = stored.file
            folder = Path(file).parent if file.endswith("/__init__.py") else None
        elif inner := [each for each in self.bundle.modules if each.startswith(f"{name}.")]:
            # It is a package with no __init__.py.
            inner_file = self.bundle.modules[inner[0]].file
            depth = inner[0].count(".") - name.count(".") - 1 + inner_file.endswith("/__init__.py")
            file, folder = None, Path(inner_file).parents[depth]
        else:
            return None
        spec = ModuleSpec(name, _Loader(self, name, file or ""), origin=file, is_package=folder is not None)
        spec.has_location = file is not None
        spec.submodule_search_locations = [str(folder)] if folder else None
        return spec

    def run_module(self, module: ModuleType) -> None:
        name = module.__name__
        if (stored := self.bundle.modules.get(name)) is None:
            return
        self.modules[name], vars(module)["__builtins__"] = module, self._builtins
        if self._stays or not Path(stored.file).exists():  # Tracebacks then show the lines that ran.
            lines = decode_source(self.source_of(name)).splitlines(keepends=True)
            linecache.cache[stored.file] = (0, None, lines, stored.file)
        try:
            self._run(module, stored)
        except BaseException:
            del self.modules[name]
            raise

    def _run(self, module: ModuleType, stored: StoredModule) -> None:
        name = module.__name__
        if stored.set_up is None and not any(each.module == name for each in self.bundle.variables):
            with loader.until_a_run_starts():
                exec(_cached_code(module, stored) or self._compiled(name)[1], vars(module))
            return
        tree, _ = self._compiled(name)
        module.__doc__ = ast.get_docstring(tree, clean=False)
        from_command_line, done = statements.command_line_statements(tree), set[ast.AST]()
        with loader.until_a_run_starts():
            for statement in tree.body[: stored.set_up]:
                if statements.is_guard(statement):
                    continue
                if self._set_up(module, statement, statement in from_command_line):
                    done.update(statements.in_own_scope(statement))
        by_key = statements.keyed(tree) if stored.steps else {}
        for step in stored.steps:
            needed = by_key.get(step.statement)
            if not (step.restores and self._restored(name, step.restores)) and needed and needed not in done:
                self._execute(module, needed)

    def _set_up(self, module: ModuleType, statement: ast.stmt, reads_command_line: bool) -> bool:
        """Run a top-level statement, unless the caller's result can stand for it. Returns whether it ran."""
        name, bound = module.__name__, statements.bound_names(statement)
        is_script = self.bundle.modules[name].set_up is not None
        carried = [each for each in bound if self.variables.is_carried(name, each)]
        must_run = any(self.variables.is_needed(name, each) for each in bound if each not in carried)
        if reads_command_line:
            is_answered = carried and carried == bound and self._restored(name, carried)
            if is_answered or not (must_run or statements.may_repeat(statement, self.source_of(name))):
                self._restored(name, carried)
                return False
        if is_script and not must_run and statements.only_writes_files(statement):
            self._restored(name, carried)
            return False
        try:
            self._execute(module, statement)
        except (Exception, SystemExit) as error:
            # A data file may be missing here. That does no harm if the caller has sent what was read from it.
            if carried and not must_run and self._restored(name, carried):
                return False
            if not (is_script or reads_command_line):
                raise
            self._failures.append(where(error))
            if not isinstance(error, NameError):  # That one only follows from a statement that was left out.
                problem = f"Workers left out a statement that failed for them. {where(error)}"
                self.variables.warnings[f"{name}:{statement.lineno}"] = problem
            return False
        return True

    def _restored(self, module: str, names: Sequence[str]) -> bool:
        """It is too early for a value that holds something which is defined further down."""
        try:
            for name in names:
                self.variables.restore(module, name)
        except NameError:
            return False
        return True

    def _execute(self, module: ModuleType, statement: ast.stmt) -> None:
        flags = self._compiled(module.__name__)[1].co_flags & __future__.annotations.compiler_flag
        if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            alone = ast.Module([statement], [])
            exec(compile(alone, str(module.__file__), "exec", flags, dont_inherit=True), vars(module))

    def _compile(self, name: str) -> tuple[ast.Module, CodeType]:
        file = self.bundle.modules[name].file
        tree = ast.parse(self.source_of(name), file)
        return tree, compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)

    def _find_code(self, name: str, key: str) -> tuple[CodeType, ast.AST | None]:
        tree, module = self._compiled(name)
        code = statements.functions_in(module)[key]
        named = (node for node in ast.walk(tree) if getattr(node, "name", None) == code.co_name)
        later = (node for node in named if isinstance(node, ast.stmt) and node.lineno >= code.co_firstlineno)
        return code, min(later, key=lambda node: node.lineno, default=None)

    def _with_variables(self, importing: Callable[[], Any], *, again: bool = False) -> Any:
        """With `again`, modules that ran earlier are restored too, since a script's set-up may have changed them."""
        seen = set(self.modules)
        result = importing()
        while new := self.modules.keys() - seen:
            seen |= new
            self.variables.restore_all(seen if again else new)
        return result

    def _require(self, module: ModuleType, name: str) -> Any:
        if (thing := look_up(module, name)) is MISSING:
            cause = f" The first statement that failed: {self._failures[0]}" if self._failures else ""
            raise InvalidInput("unloadable", f"Running {module.__file__} did not define {name}.{cause}")
        return thing

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if not (level or self._owns(name)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        if (
            not level
            and name in self.modules
            and all(each in vars(self.modules[name]) for each in fromlist or ())
        ):
            return self.modules[name if fromlist else name.partition(".")[0]]
        with _lock:
            if self._is_active:
                return builtins.__import__(name, globals, locals, fromlist, level)
            with self.active():
                return self._with_variables(
                    lambda: builtins.__import__(name, globals, locals, fromlist, level)
                )

    def _owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._packages

    def _may_stay(self, hidden: dict[str, ModuleType]) -> bool:
        """In a user's own process they stay only if importing today's files would give the same."""
        if not all(map(code_of_module, (module for module in hidden.values() if "__file__" in vars(module)))):
            return False
        stored = [self.bundle.modules[name] for name in self.modules if name in self.bundle.modules]
        return self._stays or (
            not self.variables.overridden
            and all(each.set_up is None and loader.has_hash(each.file, each.sha256) for each in stored)
        )


class _Loader(SourceFileLoader):
    """It inherits the means to read a package's data files."""

    def __init__(self, code: StoredCode, name: str, file: str) -> None:
        super().__init__(name, file)
        self.code = code

    def exec_module(self, module: ModuleType) -> None:
        self.code.run_module(module)


def _cached_code(module: ModuleType, stored: StoredModule) -> CodeType | None:
    """Python's own bytecode, if it was written well after the stored source was, and so cannot be stale."""
    cached = vars(module).get("__cached__")
    if not (cached and Path(cached).exists() and loader.has_hash(stored.file, stored.sha256)):
        return None
    is_safe = Path(cached).stat().st_mtime > Path(stored.file).stat().st_ctime + 1
    return SourceFileLoader(module.__name__, stored.file).get_code(module.__name__) if is_safe else None


def code_of_module(module: ModuleType) -> StoredCode | None:
    """The stored code that a module was loaded from, if it was."""
    found = vars(module).get("__loader__")
    return found.code if isinstance(found, _Loader) else None


def imports_of(thing: object) -> AbstractContextManager[None]:
    """Annotations that are text are looked up in `sys.modules`, so they must be read inside this."""
    owner = _owners.get(id(thing if callable(thing) else type(thing)))
    return owner.visible() if owner else nullcontext()


def withdraw_all() -> None:
    """Take every stored module out of `sys.modules`, so that an import finds today's files."""
    with _lock:
        for name, module in list(sys.modules.items()):
            if isinstance(module, ModuleType) and code_of_module(module):
                del sys.modules[name]
