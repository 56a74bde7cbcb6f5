"""Loading a run's code in the user's own process: as it was played, or as the files have it today."""

import ast
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from bus.storage.specs import bundles_of
from contracts.bundle import NOTEBOOK, Bundle, StoredModule, Variable
from contracts.stored_spec import CodeRef, Source, StoredSpec
from workers.usercode import loader
from workers.usercode.fingerprints import MISSING, PYTHON, look_up, variable_fingerprint
from workers.usercode.isolation import is_stored, load_stored, stored_code
from workers.usercode.stored_code import StoredCode


def load_as_played(spec: StoredSpec, code: CodeRef) -> Any:
    """It prefers this process's own class if nothing differs, so that users get their own types back."""
    if not is_stored(spec := spec.for_code(code), code):
        return loader.load(spec, code)
    loader.require_consent(spec, code)
    if (own := own_definition(spec, code)) is not MISSING:
        return loader.built(code, own)
    return load_stored(spec, code, stored_code(spec))


def own_definition(spec: StoredSpec, code: CodeRef) -> Any:
    """What `code` names in this process, or MISSING unless all that the run carried is the same here."""
    bundle = spec.bundle
    if bundle is None or bundle.python != PYTHON or code.module not in bundle.modules:
        return MISSING
    live = {name: module for name, stored in bundle.modules.items() if (module := _imported(name, stored))}
    if code.module not in live:
        return MISSING
    for each in (each for each in bundle.variables if each.fingerprint and each.module in live):
        if variable_fingerprint(look_up(live[each.module], each.name)) != each.fingerprint:
            return MISSING
    return look_up(live[code.module], code.name)


def edited_files(spec: StoredSpec) -> dict[str, str]:
    """The stored modules whose files now hold something else, with those files. A file that is gone is not edited.

    A fork's policy may have today's version of a file. The old one then counts only if it is still pinned.
    """
    stored = [pair for bundle in bundles_of(spec).values() for pair in bundle.modules.items()]
    same = {(each.file, each.sha256) for _, each in stored if loader.has_hash(each.file, each.sha256)}
    current = {file for file, _ in same}
    return {
        name: each.file
        for name, each in stored
        if (each.file, each.sha256) not in same
        and (each.file not in current or spec.sources.get(name) == Source(each.file, each.sha256))
        and Path(each.file).is_file()
    }


class TodaysLoader:
    """Loads a spec's code from today's files, and from the stored ones where those are gone.

    Variables that the caller had set, as from its command line, keep the values that the run began with.
    """

    def __init__(self, spec: StoredSpec, wanted: Iterable[CodeRef]) -> None:
        self._code = StoredCode(_todays(spec, spec.bundle, wanted), spec.import_path) if spec.bundle else None

    def __call__(self, spec: StoredSpec, code: CodeRef) -> Any:
        if self._code and is_stored(spec, code):
            return load_stored(spec, code, self._code)
        return loader.load(spec, code)

    def active(self) -> AbstractContextManager[None]:
        return self._code.active() if self._code else nullcontext()

    def kept_values(self) -> list[str]:
        if self._code is None:
            return []
        bundle = self._code.bundle
        kept = (each for each in bundle.variables if each.module and each.value and not each.fingerprint)
        return sorted({each.name for each in kept if bundle.modules[each.module].has_file})


def _todays(spec: StoredSpec, bundle: Bundle, wanted: Iterable[CodeRef]) -> Bundle:
    edited = {
        name
        for name, each in bundle.modules.items()
        if Path(each.file).is_file() and not loader.has_hash(each.file, each.sha256)
    }
    played = StoredCode(bundle, spec.import_path)
    if not edited:
        return bundle
    # Only running the old code can tell a value that the caller set from one that its module gave it.
    for code in wanted:
        with suppress(Exception, SystemExit):
            if is_stored(spec, code):
                load_stored(spec, code, played)
    kept = (
        replace(each, fingerprint="")
        for each in bundle.variables
        if not each.module
        or (each.module, each.name) in played.variables.overridden
        or _is_restored(bundle, each)
    )
    modules = {
        name: _as_today(stored) if name in edited else stored for name, stored in bundle.modules.items()
    }
    return replace(bundle, modules=modules, variables=tuple(kept))


def _is_restored(bundle: Bundle, variable: Variable) -> bool:
    """Whether it is one of a notebook's, which no statement that a worker runs would make."""
    return (
        variable.value is not None
        and not variable.is_definition
        and not bundle.modules[variable.module].has_file
    )


def _as_today(stored: StoredModule) -> StoredModule:
    source = Path(stored.file).read_bytes()
    stored = replace(stored, source=source, sha256=sha256(source).hexdigest())
    if stored.set_up is None:
        return stored
    body = ast.parse(source, stored.file).body
    starts = (
        place for place, each in enumerate(body, 1) if not hasattr(each, "name") and _starts_a_run(each)
    )
    return replace(stored, set_up=next(starts, len(body)))


def _starts_a_run(statement: ast.stmt) -> bool:
    called = (ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call))
    return not {"hortus.run", "hortus.arun", "hortus.solve", "hortus.study"}.isdisjoint(called)


def _imported(name: str, stored: StoredModule) -> ModuleType | None:
    for module in filter(None, (sys.modules.get(name), sys.modules["__main__"])):
        file = vars(module).get("__file__")
        if stored.file == NOTEBOOK:
            if module.__name__ == "__main__" and not file:
                return module
        elif isinstance(file, str) and Path(file).resolve() == Path(stored.file):
            return module
    return None
