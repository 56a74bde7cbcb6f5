"""Loading code by its import path, from the files as they are now. `stored_code.py` loads what a run stored."""

import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from hashlib import sha256
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_loader
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from contracts.aliases import HARMLESS, current_module, current_name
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
    first_start_line()
    for finder in sys.meta_path:  # An evaluator's stored copy has a loader that cannot import this module.
        if stop := getattr(finder, "stop_script", None):
            stop()


@cache
def first_start_line() -> float:
    """The line of the script on which it first started or opened a run."""
    return running_line()


def running_line() -> float:
    """The line of the script's or the cell's top level that is running. It is infinite if none is."""
    script, frame = (
        vars(sys.modules["__main__"]),
        sys._current_frames().get(threading.main_thread().ident or 0),
    )
    while frame and not (frame.f_globals is script and frame.f_code.co_name == "<module>"):
        frame = frame.f_back
    return frame.f_lineno if frame else float("inf")


def until_a_run_starts() -> AbstractContextManager[None]:
    return suppress(_ScriptStarts)


def has_hash(file: str, expected: str) -> bool:
    try:
        return Path(file).is_file() and file_hash(file) == expected
    except (OSError, ValueError):
        return False


def file_hash(file: str | Path) -> str:
    return sha256(Path(file).read_bytes()).hexdigest()


def code_hash(spec: StoredSpec) -> str:
    return sha256(encode((spec.code or spec.sources, spec.world and spec.world.rules_version))).hexdigest()


def changed_files(spec: StoredSpec) -> list[str]:
    """Of the files that define a part of the spec and that the run did not store, those that changed or went."""
    if spec.needs_consent:  # Even looking for a module runs the packages around it.
        return [source.file for source in spec.sources.values()]
    changed = []
    for module, source in spec.sources.items():
        if any(module in each for each in _stored_modules(spec)):
            continue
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
        with importing([str(root)]):
            return import_module(".".join(path.relative_to(root).with_suffix("").parts))
    name = name or path.stem.replace(".", "_")
    with importing([str(path.parent)]):
        if name in sys.modules or name in sys.stdlib_module_names:
            name = f"{name}_{sha256(bytes(path)).hexdigest()[:8]}"
        spec = spec_from_loader(name, SourceFileLoader(name, str(path)))
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # From the source: cached bytecode misses an edit of the same size within a second.
            with until_a_run_starts():
                exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return module


def load(spec: StoredSpec, code: CodeRef) -> Any:
    """Build what `code` names from the files as they are now."""
    require_consent(spec, code)
    source = spec.sources.get(code.module)
    with importing(spec.import_path if source else ()), loading(spec):
        try:
            module = _import(current_module(code.module), source.file if source else None)
        except SystemExit as error:
            raise InvalidInput(
                "unloadable",
                f"{where(error)}. Workers import this file without your command line. Read that under "
                "`if __name__ == '__main__':`, and hand its values to the world or the policy as fields.",
            ) from None
        try:
            return built(code, reduce(getattr, current_name(code.module, code.name).split("."), module))
        except AttributeError:
            if hasattr(module, code.name.partition(".")[0]):
                raise
            raise InvalidInput(
                "unloadable",
                f"Importing {module.__file__} does not define {code.name}. Define it at the top level of the "
                "file, outside `if __name__ == '__main__'` and before the line that starts the run.",
            ) from None


def built(code: CodeRef, definition: Any) -> Any:
    """A function as it is, or an instance of a class with the stored fields."""
    if not isinstance(definition, type):
        return definition
    return definition() if code.config is None else msgspec.json.decode(encode(code.config), type=definition)


def world_of(spec: StoredSpec, load: Loader = load) -> Any:
    return load(spec, spec.world) if spec.world else None


def is_harmless(spec: StoredSpec, code: CodeRef) -> bool:
    return code.path in HARMLESS and not any(
        code.module in each for each in (spec.sources, *_stored_modules(spec))
    )


def require_consent(spec: StoredSpec, code: CodeRef) -> None:
    """An archive may name any code, so all but harmless built-in code needs a person's consent."""
    if spec.needs_consent and not is_harmless(spec, code):
        source = spec.sources.get(code.module)
        raise InvalidInput(
            "code_changed",
            f"This run came from an archive, and would run {code.name} of {source.file if source else code.module}. "
            "If you trust it, say so with --accept-code.",
        )


def outside_event_loop(job: Callable[[], Any]) -> Any:
    """A run's thread has an event loop running, under which a script's own `asyncio.run` would fail."""
    if threading.current_thread() is threading.main_thread():
        return job()
    with ThreadPoolExecutor(1) as apart:
        return apart.submit(copy_context().run, job).result()


def _import(module: str, file: str | None) -> ModuleType:
    if file and Path(file).exists() and not Path(file).with_name("__init__.py").exists():
        module_type: ModuleType = outside_event_loop(lambda: import_file(Path(file), module))
        return module_type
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


def _stored_modules(spec: StoredSpec) -> list[Mapping[str, object]]:
    return [bundle.modules for bundle in (spec.bundles or {}).values() if bundle]


def _locate(module: str, file: str) -> str | None:
    if Path(file).exists():
        return file
    with suppress(ImportError, ValueError):
        found = find_spec(module)
        if found and found.origin and Path(found.origin).exists():
            return found.origin
    return None


@contextmanager
def loading(spec: StoredSpec) -> Iterator[None]:
    token = spec_being_loaded.set(spec)
    try:
        yield
    finally:
        spec_being_loaded.reset(token)


@contextmanager
def importing(folders: Sequence[str]) -> Iterator[None]:
    """The folders come first on the path. Afterwards they go last, so late imports work and nothing is hidden."""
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
