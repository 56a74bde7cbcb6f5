"""Loading the code that a spec names. Built-in code loads exactly as a user's does."""

import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import reduce
from hashlib import sha256
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from contracts.aliases import HARMLESS, current_module
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.stored_spec import CodeRef, StoredSpec
from workers.usercode.origins import where

Loader = Callable[[StoredSpec, CodeRef], Any]

_RELATIVE_IMPORT = re.compile(rb"^\s*from \.[\w.]* import ", re.MULTILINE)
_importing = ContextVar("importing", default=False)
spec_being_loaded = ContextVar[StoredSpec | None]("spec_being_loaded", default=None)


class _ScriptStarts(BaseException):
    """A script with no `__main__` guard has reached the line that starts its run."""


def stop_if_importing() -> None:
    """Called on the way into any run, so that a script which is loaded for its classes ends there."""
    if _importing.get():
        raise _ScriptStarts
    for finder in sys.meta_path:  # An evaluator's stored copy has a loader that cannot import this module.
        if stop := getattr(finder, "stop_script", None):
            stop()


def file_hash(file: str | Path) -> str:
    return sha256(Path(file).read_bytes()).hexdigest()


def code_hash(spec: StoredSpec) -> str:
    return sha256(encode((spec.sources, spec.world and spec.world.rules_version))).hexdigest()


def changed_files(spec: StoredSpec) -> list[str]:
    if spec.needs_consent:  # Even looking for a module runs the packages around it.
        return [source.file for source in spec.sources.values()]
    changed = []
    for module, source in spec.sources.items():
        file = _locate(module, source.file)
        if file is None or file_hash(file) != source.sha256:
            changed.append(source.file)
    return changed


def import_file(path: Path, name: str | None = None) -> ModuleType:
    """The module that `path` defines, imported once, and able to import its siblings."""
    path = path.resolve()
    if loaded := _already_imported(path):
        return loaded
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents))
    if packages and _RELATIVE_IMPORT.search(path.read_bytes()):  # It works only as a part of its package.
        root = packages[-1].parent
        with _first_on_path([str(root)]):
            return import_module(".".join(path.relative_to(root).with_suffix("").parts))
    name = name or path.stem.replace(".", "_")
    with _first_on_path([str(path.parent)]):
        if name in sys.modules or name in sys.stdlib_module_names:
            name = f"{name}_{sha256(bytes(path)).hexdigest()[:8]}"
        spec = spec_from_loader(name, SourceFileLoader(name, str(path)))
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # From the source: cached bytecode misses an edit of the same size within a second.
            with suppress(_ScriptStarts):
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return module


def load(spec: StoredSpec, code: CodeRef) -> Any:
    """Build what `code` names from the files as they are now."""
    require_consent(spec, code)
    source = spec.sources.get(code.module)
    with _first_on_path(spec.import_path if source else ()), _loading(spec):
        try:
            module = _import(current_module(code.module), source.file if source else None)
        except SystemExit as error:
            raise InvalidInput(
                "unloadable",
                f"{where(error)}. Workers import this file without your command line. Read that under "
                "`if __name__ == '__main__':`, and hand its values to the world or the policy as fields.",
            ) from None
        try:
            cls = reduce(getattr, code.name.split("."), module)
        except AttributeError:
            raise InvalidInput(
                "unloadable",
                f"Importing {module.__file__} does not define {code.name}. Define it at the top level of the "
                "file, outside `if __name__ == '__main__'` and before the line that starts the run.",
            ) from None
        if not isinstance(cls, type):
            return cls
        return cls() if code.config is None else msgspec.json.decode(encode(code.config), type=cls)


def world_of(spec: StoredSpec, load: Loader = load) -> Any:
    return load(spec, spec.world) if spec.world else None


def is_harmless(spec: StoredSpec, code: CodeRef) -> bool:
    return code.path in HARMLESS and code.module not in spec.sources


def require_consent(spec: StoredSpec, code: CodeRef) -> None:
    """An archive may name any code, so all but harmless built-in code needs a person's consent."""
    if spec.needs_consent and not is_harmless(spec, code):
        source = spec.sources.get(code.module)
        raise InvalidInput(
            "code_changed",
            f"This run came from an archive, and would run {code.name} of {source.file if source else code.module}. "
            "If you trust it, say so with --accept-code.",
        )


def _import(module: str, file: str | None) -> ModuleType:
    if file and Path(file).exists() and not Path(file).with_name("__init__.py").exists():
        if threading.current_thread() is threading.main_thread():
            return import_file(Path(file), module)
        # A run's thread has an event loop running, under which a script's own `asyncio.run` would fail.
        with ThreadPoolExecutor(1) as apart:
            return apart.submit(copy_context().run, import_file, Path(file), module).result()
    try:
        return (file and _already_imported(Path(file))) or import_module(module)
    except _ScriptStarts:
        raise InvalidInput(
            "unloadable", f"Importing {module} starts a run. Put that under `if __name__ == '__main__':`."
        ) from None


def _already_imported(path: Path) -> ModuleType | None:
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and file.endswith(path.name) and Path(file).resolve() == path:
            return module
    return None


def _locate(module: str, file: str) -> str | None:
    if Path(file).exists():
        return file
    with suppress(ImportError, ValueError):
        found = find_spec(module)
        if found and found.origin and Path(found.origin).exists():
            return found.origin
    return None


@contextmanager
def _loading(spec: StoredSpec) -> Iterator[None]:
    token = spec_being_loaded.set(spec)
    try:
        yield
    finally:
        spec_being_loaded.reset(token)


@contextmanager
def _first_on_path(folders: Sequence[str]) -> Iterator[None]:
    """Afterwards the folders go last: late imports still find them, and they hide nothing of ours."""
    token = _importing.set(True)
    sys.path[:0] = folders
    try:
        yield
    finally:
        _importing.reset(token)
        for folder in folders:
            with suppress(ValueError):
                sys.path.remove(folder)
        sys.path.extend(folder for folder in folders if folder not in sys.path)
