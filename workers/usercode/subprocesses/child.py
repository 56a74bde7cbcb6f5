"""The process that runs the user's code. It reads requests and writes replies as lines of JSON."""

import inspect
import json
import os
import socket
import sys
import traceback
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from contracts.annotations import signature_of
from workers.usercode.subprocesses import kept_files
from workers.usercode.subprocesses.scratch import copy_files
from workers.usercode.subprocesses.standalone import BadResult, CarriedCopy, Copy, Given, call, copy_of


def serve(channel: socket.socket) -> None:
    host = _Host()
    for line in channel.makefile("rb"):
        action, arguments = json.loads(line)
        try:
            reply = {"result": getattr(host, action)(**arguments)}
        except BaseException as error:
            reply = {"failure": host.explain(error)}
        channel.sendall(f"{json.dumps(reply)}\n".encode())


class _Anchor(NamedTuple):
    """An import hook that resolves relative `sys.path` entries, such as "..", against the user's folder."""

    scratch: Path
    working_dir: str

    def find_spec(self, *_: object) -> None:
        sys.path[:] = [str(Path(self.working_dir, self._relative(Path(entry)))) for entry in sys.path]

    def _relative(self, entry: Path) -> Path:
        return entry.relative_to(self.scratch) if entry.is_relative_to(self.scratch) else entry


class _Host:
    copy: Copy | CarriedCopy
    module: ModuleType

    def prepare(self, source: dict[str, Any]) -> None:
        """Sets up the process. This is separate from `load`, so that it does not count against the import's timeout."""
        self.copy, self._path_before = copy_of(source), list(sys.path)
        self._scratch = Path.cwd()
        copy_files(Path.cwd(), [home := Path(source["working_dir"]), home / self.copy.path.parent])
        sys.meta_path.insert(0, _Anchor(Path.cwd(), source["working_dir"]))
        sys.argv = [source["path"]]
        sys.dont_write_bytecode = True
        self._never_closed = ExitStack()
        self._never_closed.enter_context(self.copy.active())

    def load(self) -> None:
        self.module = self.copy.load()
        self._folder, self._environment = Path.cwd(), dict(os.environ)

    def call(
        self, function: str, arguments: str, x: Given, allows_gaps: bool, keep: dict[str, Any] | None
    ) -> dict[str, Any]:
        if keep:
            kept_files.before_call(self._scratch, **keep)
        try:
            return call(getattr(self.module, function), arguments, x, allows_gaps=allows_gaps)
        finally:  # The next evaluation starts where the import left off, wherever this one went.
            os.chdir(self._folder)
            if os.environ != self._environment:
                os.environ.clear()
                os.environ.update(self._environment)
            if keep:
                kept_files.after_call(self._scratch)

    def survey(self, names: list[str]) -> dict[str, Any]:
        """Returns the fields of `parent.Survey`."""
        things = vars(self.module)
        if isinstance(self.copy, CarriedCopy):
            given = {name: _signature(things[name]) for name in names if name in things}
            found = self.copy.code.variables.warnings
            return {"callables": given, "modules": [], "lengths": [], "warnings": list(found.values())}
        added = [_plain(folder) for folder in sys.path if folder not in self._path_before]
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        modules = [_plain(file) for file in files if isinstance(file, str) and file.endswith(".py")]
        known = [Path(folder) for folder in self._path_before]
        tables = [thing for thing in things.values() if isinstance(thing, np.ndarray | list | tuple)]
        lengths = {n for table in tables for n in _lengths(table)}
        return {
            "callables": {name: _signature(things[name]) for name in names if self._is_own(things.get(name))},
            "modules": [str(file) for file in modules if _nearest(file, [*known, *added]) in added],
            "lengths": sorted(lengths),
            "warnings": [],
        }

    def explain(self, error: BaseException) -> dict[str, str]:
        """Returns the fields of `parent._Failure`."""
        if isinstance(error, BadResult):
            return {"code": error.code, "what": _text(error)}
        frames = [
            each
            for each in traceback.extract_tb(error.__traceback__)
            if Path(each.filename) in self.copy.files
        ]
        places = [f"{each.filename}, line {each.lineno}" for each in frames]
        code, what, why = "evaluator_raised", f"raised {type(error).__name__}", _text(error)
        if isinstance(error, SystemExit):
            code, what = "evaluator_exited", "called exit"
        elif isinstance(error, SyntaxError) and error.filename:
            places, why = [f"{error.filename}, line {error.lineno}"], error.msg
        elif isinstance(error, EOFError) and "reading a line" in why:
            what, why = "asked for input", "nobody is there to answer. Put the value in the file instead."
        elif isinstance(error, ModuleNotFoundError):
            why = f"{why}. Install it for {sys.executable}, or put it beside the file."
        return {"code": code, "what": what, "why": why, "place": places[-1] if places else ""}

    def _is_own(self, thing: Any) -> bool:
        """Whether `thing` is a callable that the file created, rather than a type or an alias of an import."""
        is_type = isinstance(thing, type) or type(thing).__module__ in ("typing", "types")
        if is_type or not callable(thing) or isinstance(thing, np.ufunc):
            return False
        home = sys.modules.get(getattr(thing, "__module__", ""))
        return home is self.module or getattr(home, getattr(thing, "__name__", ""), None) is not thing


def _signature(function: Any) -> dict[str, Any]:
    try:
        parameters = list(signature_of(function).parameters.values())
    except (TypeError, ValueError):  # Compiled code may have none.
        return {"required": ["x"]}
    required = [each for each in parameters if each.default is each.empty]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return {
        "required": [each.name for each in required if each.kind <= each.POSITIONAL_OR_KEYWORD],
        "optional": [each.name for each in named if each.default is not each.empty],
        "required_keywords": [each.name for each in required if each.kind == each.KEYWORD_ONLY],
        "takes_none": not any(each.kind <= each.VAR_POSITIONAL for each in parameters),
        "takes_float": bool(parameters) and parameters[0].annotation in (float, "float"),
        "is_lazy": inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function),
        "doc": _text(inspect.getdoc(function) or "") if inspect.isroutine(function) else "",
    }


def _plain(path: str) -> Path:
    """Normalises a path without resolving symlinks, since a stored module is found by the path that led to it."""
    return Path(os.path.normpath(path))


def _nearest(file: Path, folders: list[Path]) -> Path | None:
    return next((parent for parent in file.parents if parent in folders), None)


def _lengths(table: Any) -> tuple[int, ...]:
    return table.shape if isinstance(table, np.ndarray) else (len(table),)


def _text(thing: object) -> str:
    return str(thing)[:2000].encode(errors="backslashreplace").decode()
