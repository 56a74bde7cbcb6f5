"""The loader of workers. A standing worker serves many runs, which may have different versions of one module."""

import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from contracts.errors import InvalidInput
from contracts.stored_spec import BY_VALUE, CodeRef, StoredSpec
from workers.usercode.loader import (
    changed_files,
    code_hash,
    load,
    loading,
    outside_event_loop,
    require_consent,
)
from workers.usercode.origins import is_users
from workers.usercode.serial import has_serial_tools, serial_thread
from workers.usercode.stored_code import StoredCode, withdraw_all

_MOST_BUNDLES = 64

_recent: dict[tuple[str, bool], StoredCode] = {}
_opening = threading.Lock()


class PinnedLoader:
    """It runs only the code that a run began with: the stored code, or else files that have not changed."""

    def __init__(self) -> None:
        self._modules: dict[str, dict[str, ModuleType]] = {}
        self._current: dict[str, ModuleType] = {}
        self._helpers: dict[str, dict[str, int | None]] = {}  # When each file that is not pinned was written.
        self._turns = threading.Lock()

    def __call__(self, spec: StoredSpec, code: CodeRef) -> Any:
        require_consent(spec, code)
        if is_stored(spec := spec.for_code(code), code):
            loaded = load_stored(spec, code, stored_code(spec, stays=True))
        elif any(tool.code == code and not tool.terms.parallel for tool in spec.outside.values()):
            loaded = serial_thread(spec).submit(partial(self._from_files, spec, code)).result()
        else:
            loaded = self._from_files(spec, code)
        if code.rules_version not in (None, getattr(loaded, "rules_version", None)):
            raise InvalidInput("code_changed", f"The rules of {code.name} have changed since the run began.")
        return loaded

    def _from_files(self, spec: StoredSpec, code: CodeRef) -> Any:
        if code.module not in spec.sources:
            return load(spec, code)
        with self._turns:
            withdraw_all()
            key = code_hash(spec)
            helpers = self._helpers.setdefault(key, {})
            if any(_written_at(file) != then for file, then in helpers.items()):
                helpers.clear()  # The hash does not show it, and a worker that starts now would load the new one.
                del self._modules[key]
            if code.module not in self._modules.get(key, ()) and (changed := changed_files(spec)):
                raise code_changed(changed)
            for name in self._current:
                sys.modules.pop(name, None)
            own = self._current = self._modules.setdefault(key, {})
            sys.modules.update(own)
            before = set(sys.modules)
            invalidate_caches()
            try:
                return load(spec, code)
            finally:
                for name in set(sys.modules) - before:
                    file = getattr(sys.modules[name], "__file__", None) or ""
                    if name in spec.sources or (file.endswith(".py") and is_users(file)):
                        own[name] = sys.modules[name]
                        if name not in spec.sources:
                            helpers[file] = _written_at(file)


def is_stored(spec: StoredSpec, code: CodeRef) -> bool:
    return spec.bundle is not None and (code.module == BY_VALUE or code.module in spec.bundle.modules)


def stored_code(spec: StoredSpec, *, stays: bool = False) -> StoredCode:
    """Runs with the same code share its modules, as the episodes of a sim do."""
    assert spec.bundle is not None
    with _opening:
        key = str(spec.code), has_serial_tools(spec)
        _recent[key] = (
            _recent.pop(key) if key in _recent else StoredCode(spec.bundle, spec.import_path, stays=stays)
        )
        if len(_recent) > _MOST_BUNDLES:
            del _recent[next(iter(_recent))]
        return _recent[key]


def load_stored(spec: StoredSpec, code: CodeRef, stored: StoredCode) -> Any:
    require_consent(spec, code)
    with loading(spec):
        if stored.has_loaded(code):
            return stored.load(code)
        if has_serial_tools(spec):  # A tool's module may be the world's too, and the first to come loads it.
            return serial_thread(spec).submit(partial(stored.load, code)).result()
        return outside_event_loop(partial(stored.load, code))


def load_warnings(spec: StoredSpec) -> dict[str, str]:
    """What loading the run's stored code has found so far that the user should know, by topic."""
    found = (_recent.get((key, has_serial_tools(spec))) for key in spec.bundles or ())
    return {topic: text for each in found if each for topic, text in dict(each.variables.warnings).items()}


def _written_at(file: str) -> int | None:
    with suppress(OSError):
        return Path(file).stat().st_mtime_ns
    return None


def code_changed(files: Sequence[str]) -> InvalidInput:
    return InvalidInput("code_changed", f"{', '.join(files)} has changed or gone since the run began.")
