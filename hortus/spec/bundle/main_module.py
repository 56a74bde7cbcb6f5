"""The script or the notebook that starts a run. Workers cannot run all of it, so this picks what they need.

A script's top-level statements, up to the one that is running, are its set-up, and workers run those. From the rest
of it, and from a notebook's cells, they get only the statements that make what the spec reaches. A variable with
a plain value needs no statement, since the value is carried.
"""

import ast
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from contracts.bundle import NOTEBOOK, Step, StoredModule
from contracts.errors import InvalidInput
from hortus.spec.bundle.module_source import ModuleSource, source_of
from workers.usercode import loader, statements
from workers.usercode.origins import is_users_module
from workers.usercode.statements import Definition, changed_names, in_own_scope, only_writes_files, root_name

_IMPORTS = ast.Import | ast.ImportFrom


class Needed(NamedTuple):
    """`holds` names the globals that are not carried, and that its value refers to."""

    value: Any
    is_carried: bool
    holds: Sequence[str]


class Script(ModuleSource):
    """`line` is the one that is running, if that is known."""

    def __init__(self, name: str, file: str, source: bytes, module: ModuleType, line: float) -> None:
        super().__init__(name, file, source, module)
        self._line = line
        self._chosen: set[ast.stmt] = set()
        self._must_run: set[ast.stmt] = set()
        self._restores: dict[ast.stmt, list[str]] = {}

    @cached_property
    def statements(self) -> Sequence[ast.stmt]:
        return list(self._flattened(self.tree.body))

    @cached_property
    def set_up(self) -> int:
        """Workers stop at the first statement that starts or opens a run."""
        return sum(each.lineno <= min(self._line, loader.first_start_line()) for each in self.tree.body)

    @property
    def has_own_steps(self) -> bool:
        """Whether workers must run any statement that importing the script would not."""
        return not all(map(self._is_set_up, self._chosen))

    def choose(self, needed: Mapping[str, Needed]) -> set[str]:
        """Pick the statements for the needed globals. Returns the names that those statements read."""
        self._chosen, self._must_run, self._restores, reads = set(), set(), {}, set[str]()
        for name, (value, is_carried, holds) in needed.items():
            binding = self.binding(name, value)
            # After `llm = clients["a"]`, the value of `clients` refers to `llm`, which cannot be made without it.
            if binding and any(name in names_read(each) for held in holds for each in self.bindings(held)):
                is_carried = False
            if binding is None:
                self._without_binding(name, is_carried, reads)
            elif isinstance(binding, _IMPORTS):  # `import a.b` and `import a.c` both bind `a`.
                self._chosen.update(each for each in self.bindings(name) if isinstance(value, ModuleType))
                self._take(binding, reads)
            elif is_carried and not isinstance(binding, Definition):
                self._restores.setdefault(binding, []).append(name)
                if is_empty_container(binding):  # Definitions further down may register themselves in it.
                    self._chosen.add(binding)
            else:
                self._take(binding, reads)
            if binding and (not is_carried or isinstance(value, ModuleType)) and not _is_process_state(value):
                for later in self._after(binding):
                    if _changes(later, name, value) and self.may_repeat(later):
                        self._take(later, reads)
        return reads

    def must_match(self, name: str, value: Any) -> bool:
        """Whether statements that an import would not run have made or used it."""
        binding = self.binding(name.partition(".")[0], value)
        if binding is None or not self._is_set_up(binding):
            return binding is not None or self.file == NOTEBOOK
        return bool(self.left_out_changes(name, value))

    def left_out_changes(self, name: str, value: Any) -> list[ast.stmt]:
        """The statements that may have changed an object, and that workers will not run."""
        top, *attributes = name.split(".")
        later = self._after(binding) if (binding := self.binding(top, value)) else ()
        changes = (
            each
            for each in later
            if (top in changed_names(each) and not self.may_repeat(each))
            or (_object_called(each) == top and not self._is_set_up(each))
        )
        return [each for each in changes if statements.words_in(ast.walk(each)).issuperset(attributes)]

    def stored(self) -> StoredModule:
        keys = {statement: key for key, statement in statements.keyed(self._stored_tree()).items()}
        steps = []
        for each in (_START, *self.statements):
            key, restores = keys[each] if each in self._chosen else "", tuple(self._restores.get(each, ()))
            # A step's restores stand for its statement, but that of `rate, lock = 2, Lock()` must still run.
            is_enough = each not in self._must_run
            steps += [Step(key, restores)] if is_enough else [Step(key), Step(restores=restores)]
        wanted = tuple(step for step in steps if step.statement or step.restores)
        return replace(super().stored(), set_up=self.set_up, steps=wanted)

    def runs_in_workers(self, statement: ast.stmt) -> bool:
        return statement in self._chosen or self._is_set_up(statement)

    def _stored_tree(self) -> ast.Module:
        return self.tree

    def _without_binding(self, name: str, is_carried: bool, reads: set[str]) -> None:
        """It came from `import *`, or from a function that declares it global."""
        if is_carried:
            self._restores.setdefault(_START, []).append(name)
        else:
            self._chosen.update(self.bindings("*"))

    def _take(self, statement: ast.stmt, reads: set[str]) -> None:
        """Also take the earlier assignments of the names that it reads, if those have been assigned again since."""
        self._chosen.add(statement)
        self._must_run.add(statement)
        if self._is_set_up(statement) and not isinstance(statement, Definition):
            # Workers run the set-up anyway, but for what writes files, unless its result is needed.
            reads.update(it for it in names_read(statement) if any(map(only_writes_files, self.bindings(it))))
            return
        for name in names_read(statement):
            found = self.bindings(name)
            before = [each for each in found if self._places[each] < self._places[statement]]
            is_current = not before or ast.dump(before[-1]) == ast.dump(found[-1])
            # A definition is compared with the live one afterwards, so an older one is not worth repeating for it.
            is_redefined = (
                before and isinstance(found[-1], Definition) and not isinstance(before[-1], ast.Assign)
            )
            is_worth_it = not (isinstance(statement, Definition) and is_redefined)
            if (is_current or not is_worth_it) and name not in statements.bound_names(statement):
                reads.add(name)
            elif before and is_worth_it and before[-1] not in self._chosen:
                self._take(before[-1], reads)

    def _after(self, binding: ast.stmt) -> Sequence[ast.stmt]:
        return self.statements[self._places[binding] + 1 :]

    @cached_property
    def _places(self) -> dict[ast.stmt, int]:
        return {statement: place for place, statement in enumerate(self.statements)}

    def _is_set_up(self, statement: ast.stmt) -> bool:
        return statement in self._set_up_statements

    @cached_property
    def _set_up_statements(self) -> set[ast.AST]:
        tops = (each for each in self.tree.body[: self.set_up] if not statements.is_guard(each))
        return {node for top in tops for node in in_own_scope(top)}

    def _flattened(self, body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
        """The statements before the running line, with the guard and the blocks around that line opened up."""
        for statement in body:
            if (statement.end_lineno or 0) < self._line and not statements.is_guard(statement):
                yield statement
            elif statement.lineno <= self._line and not isinstance(statement, Definition):
                parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
                blocks = (
                    getattr(part, field, ()) for part in parts for field in ("body", "orelse", "finalbody")
                )
                begun = [block for block in blocks if block and block[0].lineno <= self._line]
                yield from self._flattened(
                    statement.body if statements.is_guard(statement) else begun[-1] if begun else ()
                )


class ReloadedScript(Script):
    """A script that was loaded from a bundle, to accept changes to it. It keeps the steps that it had."""

    def __init__(self, name: str, file: str, source: bytes, module: ModuleType, was: StoredModule) -> None:
        super().__init__(name, file, source, module, float("inf"))
        self._was = was

    def choose(self, needed: Mapping[str, Needed]) -> set[str]:
        return {name for step in self._was.steps for name in step.restores}

    def stored(self) -> StoredModule:
        return replace(ModuleSource.stored(self), set_up=self._was.set_up, steps=self._was.steps)


class Notebook(Script):
    """Its module is written from the top-level statements of its cells that are needed, in the order that they ran."""

    set_up = 0

    def __init__(self, module: ModuleType, cells: Sequence[str], line: float) -> None:
        super().__init__(name="hortus_notebook", file=NOTEBOOK, source=b"", module=module, line=line)
        self._texts: dict[ast.stmt, str] = {}
        self._hosts: set[ast.stmt] = set()
        self._current: list[ast.stmt] = []
        for cell in cells:
            self._current = list(self._parsed(cell))
        self.tree = ast.Module(list(self._texts), [])

    @cached_property
    def statements(self) -> Sequence[ast.stmt]:
        earlier = self.tree.body[: len(self.tree.body) - len(self._current)]
        opened = (part for each in earlier for part in (each.body if statements.is_guard(each) else [each]))
        return [*opened, *self._flattened(self._current)]

    def has_code(self, code: CodeType) -> bool:
        word = "lambda" if code.co_name == "<lambda>" else code.co_name
        for top in (each for each in reversed(self.tree.body) if word in self._texts[each]):
            if statements.code_digest(code) in self.digests_in(top):
                self._hosts.add(top)
                return True
        return False

    def all_text(self) -> bytes:
        return "\n".join(self._texts.values()).encode(errors="replace")

    def write_source(self) -> None:
        texts = [self._texts[top] for top in self._stored_tree().body]
        futures = {self._texts[top] for top in self.tree.body if getattr(top, "module", None) == "__future__"}
        self.source = "\n\n".join([*sorted(futures), *texts]).encode() + b"\n"

    def remember(self) -> None:
        pass

    def changed(self) -> InvalidInput:
        return no_source("A definition")

    def _stored_tree(self) -> ast.Module:
        wanted = self._chosen | self._hosts
        return ast.Module([top for top in self.tree.body if not wanted.isdisjoint(in_own_scope(top))], [])

    def _parsed(self, cell: str) -> Iterator[ast.stmt]:
        body, lines = [], cell.split("\n")
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            body = ast.parse(cell).body
        for statement in body:
            match statement:
                case ast.Expr(
                    ast.Call(
                        ast.Attribute(attr="run_cell_magic"),
                        [ast.Constant("time" | "capture"), _, ast.Constant(str(inner))],
                    )
                ):
                    yield from self._parsed(inner)
                case _:
                    decorated = [each.lineno for each in getattr(statement, "decorator_list", ())]
                    before = lines[min(decorated, default=statement.lineno) - 1 : statement.lineno - 1]
                    self._texts[statement] = "\n".join(
                        [*before, str(ast.get_source_segment(cell, statement))]
                    )
                    yield statement


def main_source(module: ModuleType) -> Script:
    line = loader.running_line()
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell and shell.user_module is module:
        return Notebook(module, shell.history_manager.input_hist_parsed, line)
    if found := source_of(module):
        return Script(script_name(module), *found, module, line)
    command = sys.orig_argv[-len(sys.argv)].removeprefix("-c") if sys.argv[:1] == ["-c"] else ""
    return Notebook(module, [command], line)


def script_name(module: ModuleType) -> str:
    """A script's name for workers, to which `__main__` is a module of their own."""
    if (started_as := getattr(module.__spec__, "name", "__main__")) != "__main__":  # With `python -m`.
        return str(started_as)
    stem = Path(str(module.__file__)).stem.replace(".", "_").strip("_")
    is_taken = stem in sys.stdlib_module_names or sys.modules.get(stem, module) is not module
    return f"{stem}_script" if is_taken else stem


def no_source(what: str) -> InvalidInput:
    return InvalidInput(
        "unloadable",
        f"Workers cannot load {what}, because Python has kept no source for it. Define it in a .py file or in a "
        "notebook cell, and not with exec, %run or a plain prompt. `hortus.testing.run` takes it as it is.",
    )


_START = ast.Pass()  # Stands for the place before the first statement.


def names_read(statement: ast.stmt) -> Iterator[str]:
    """Those that it reads as it runs. What its functions read later is found from the live functions."""
    is_update = isinstance(statement, ast.AugAssign)
    for node in outside_functions(statement):
        if isinstance(node, ast.Name) and (is_update or isinstance(node.ctx, ast.Load)):
            yield node.id


def outside_functions(statement: ast.stmt) -> Iterator[ast.AST]:
    """All its nodes but those in the body of a `def`."""
    parts: list[ast.AST] = [statement]
    while parts:
        yield (node := parts.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            parts += [node.args, *node.decorator_list, *filter(None, [node.returns])]
        else:
            parts += ast.iter_child_nodes(node)
        note = getattr(node, "annotation", None)
        if isinstance(note, ast.Constant) and isinstance(note.value, str):
            with suppress(SyntaxError):
                parts.append(ast.parse(note.value))


def is_empty_container(statement: ast.stmt | None) -> bool:
    """Whether it assigns only empty containers and None."""
    value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
    parts = value.elts if isinstance(value, ast.Tuple) else [value]
    return all(part and ast.unparse(part) in ("[]", "{}", "set()", "dict()", "None") for part in parts)


def _changes(statement: ast.stmt, name: str, value: Any) -> bool:
    """A library module's decorator, such as `@functools.cache`, registers nothing with that module."""
    return name in changed_names(statement) and not (isinstance(statement, Definition) and is_library(value))


def is_library(value: Any) -> bool:
    return isinstance(value, ModuleType) and not is_users_module(value.__name__)


def _object_called(statement: ast.stmt) -> str:
    """It is `db` for the statement `db.execute(...)`."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute()) as call):
            return root_name(call)
    return ""


def _is_process_state(value: Any) -> bool:
    """Workers have an environment and an import path of their own."""
    return isinstance(value, ModuleType) and value.__name__ in ("os", "sys")
