"""A standing worker serves many runs, which may have different versions of one module."""

import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from contracts.errors import InvalidInput
from contracts.stored_spec import CodeRef, StoredSpec
from workers.usercode.loader import changed_files, code_hash, load, require_consent
from workers.usercode.origins import is_users


class PinnedLoader:
    """A worker's loader: it runs only the pinned code, and keeps each version's modules to themselves."""

    def __init__(self) -> None:
        self._modules: dict[str, dict[str, ModuleType]] = {}
        self._current: dict[str, ModuleType] = {}
        self._helpers: dict[str, dict[str, int | None]] = {}  # When each file that is not pinned was written.
        self._turns = threading.Lock()

    def __call__(self, spec: StoredSpec, code: CodeRef) -> Any:
        require_consent(spec, code)
        loaded = self._load_apart(spec, code) if code.module in spec.sources else load(spec, code)
        if code.rules_version not in (None, getattr(loaded, "rules_version", None)):
            raise InvalidInput("code_changed", f"The rules of {code.name} have changed since the run began.")
        return loaded

    def _load_apart(self, spec: StoredSpec, code: CodeRef) -> Any:
        with self._turns:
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


def _written_at(file: str) -> int | None:
    with suppress(OSError):
        return Path(file).stat().st_mtime_ns
    return None


def code_changed(files: Sequence[str]) -> InvalidInput:
    return InvalidInput("code_changed", f"{', '.join(files)} has changed or gone since the run began.")
