"""The user's modules that go into one bundle, and the limits on storing their source."""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from contracts.bundle import MAX_SOURCE_BYTES, NOTEBOOK, StoredModule
from contracts.errors import InvalidInput
from hortus.spec.bundle.main_module import Notebook, ReloadedScript, Script, main_source
from hortus.spec.bundle.module_source import ModuleSource, file_of, source_of
from workers.redaction import holds_secret
from workers.usercode.origins import is_users, is_users_module
from workers.usercode.stored_code import code_of_module

_TOO_LARGE = (
    "source_too_large",
    f"the run's code would pass {MAX_SOURCE_BYTES:,} bytes",
    "Install large packages with pip, and move tables to data files.",
)
_HAS_SECRET = (
    "secret_in_spec",
    "it seems to hold a key or a password",
    "Read that from the environment instead.",
)


class Modules:
    """`included` is by a module's name in this process. `find` gives the source of any module of the user's."""

    def __init__(self) -> None:
        self.included: dict[str, ModuleSource] = {}
        self.find = cache(_imported_source)

    def include(self, name: str) -> ModuleSource | None:
        if source := self.find(name):
            self.included[name] = source
        return source

    def scripts(self) -> dict[str, Script]:
        return {name: each for name, each in self.included.items() if isinstance(each, Script)}

    def include_imports(self) -> dict[str, str]:
        """Add every module of the user's that these may import. Returns the versions of the installed ones."""
        waiting, packages = list(self.included.values()), {}
        seen = {each.name for each in waiting}
        for source in waiting:
            if isinstance(source, Notebook):
                source.write_source()
            names = [source.name, *source.imports()]
            if b"import_module" in source.source or b"__import__" in source.source:
                names += [name for name in sys.modules if name != "__main__"]
            for name in (outer for each in names for outer in _with_packages(each) if outer not in seen):
                seen.add(name)
                if found := self._importable(name):
                    waiting.append(self.included.setdefault(name, found))
                elif version := _version_of(name):
                    packages[name] = version
        return dict(sorted(packages.items()))

    def stored(self) -> dict[str, StoredModule]:
        """Those that define the spec's own classes come first, and so have the first claim on the room."""
        modules, room = {}, MAX_SOURCE_BYTES
        for source in self.included.values():
            source.remember()
            if len(source.source) > room:
                modules[source.name] = _left_out(source, *_TOO_LARGE)
            elif holds_secret(source.source):
                modules[source.name] = _left_out(source, *_HAS_SECRET)
            else:
                modules[source.name], room = source.stored(), room - len(source.source)
        return dict(sorted(modules.items()))

    def _importable(self, name: str) -> ModuleSource | None:
        """A function may import a module that this process has not imported yet."""
        if name in sys.modules:
            return None if sys.modules[name] is sys.modules["__main__"] else self.find(name)
        package = name.partition(".")[0]
        package_file = getattr(sys.modules.get(package), "__file__", None)
        if package in sys.stdlib_module_names or (package_file and not is_users(package_file)):
            return None
        if (file := file_of(name)) and is_users(file):
            return ModuleSource(name, str(Path(file).resolve()), Path(file).read_bytes(), None)
        return None


def _imported_source(name: str) -> ModuleSource | None:
    module = sys.modules.get(name)
    if module is None or not is_users_module(name):
        return None
    if name == "__main__":
        return main_source(module)
    if (found := source_of(module)) is None:
        return None
    if (stored := code_of_module(module)) and (was := stored.bundle.modules[name]).set_up is not None:
        return ReloadedScript(name, *found, module, was)
    return ModuleSource(name, *found, module)


def _left_out(source: ModuleSource, code: str, why: str, remedy: str) -> StoredModule:
    if source.file == NOTEBOOK:
        raise InvalidInput(code, f"The notebook's code cannot be stored, because {why}. {remedy}")
    warnings.warn(
        f"{source.file} is not stored with the run, because {why}. Workers read the file, so keep it as it is. "
        + remedy,
        stacklevel=1,
    )
    return replace(source.stored(), source=None)


def _version_of(name: str) -> str | None:
    version = getattr(sys.modules.get(name), "__dict__", {}).get("__version__")
    is_package = "." not in name and name not in sys.stdlib_module_names
    return str(version) if is_package and isinstance(version, str) else None  # PyTorch's is of a subclass.


def _with_packages(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[:end]) for end in range(1, len(parts) + 1) if all(parts))
