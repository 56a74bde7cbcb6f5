"""Naming users' code so that another process can load it, and pinning the files that define it."""

import ast
import dataclasses
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from contracts.aliases import stored_module
from contracts.encoding import storable
from contracts.errors import InvalidInput
from contracts.stored_spec import CodeRef, Source
from workers.redaction import redacted
from workers.usercode.loader import file_hash
from workers.usercode.origins import is_runtime, is_users

T = TypeVar("T")


def code_of(thing: Any, *, portable: bool) -> CodeRef:
    """The name of a function, a class or an instance. Only a `portable` one is known to load elsewhere."""
    cls = _definition(thing)
    file = _file_of(cls)
    built_in = file is not None and is_runtime(str(file))
    rules_version = getattr(cls, "rules_version", None) if built_in else None
    if portable:
        _require_loadable(cls, file)
    try:
        config = None if thing is cls else _config_of(thing)
        if not built_in:
            _refuse_secrets(cls.__name__, config)
    except InvalidInput:
        if portable:
            raise
        config = f"only in this process, at {id(thing)}"
    return CodeRef(stored_module(_module_name(cls, file)), cls.__qualname__, config, rules_version)


def rebuilt(thing: T) -> T:
    """A Struct or a dataclass as a worker will have it: with 1.0 in a float field, and sharing nothing."""
    name = type(thing).__name__
    try:
        return msgspec.json.decode(storable(thing, f"{name}'s fields"), type=type(thing))
    except msgspec.ValidationError as error:
        raise InvalidInput("invalid_spec", f"{name}'s fields do not match their types: {error}.") from None
    except TypeError as error:
        raise InvalidInput("unstorable", f"{name}'s fields cannot be stored: {error}.") from None


def sources_of(things: Iterable[Any]) -> dict[str, Source]:
    """The users' files that define these things, or their bases."""
    files = {}
    for cls in dict.fromkeys(map(_definition, things)):
        for base in getattr(cls, "__mro__", [cls]):
            file = _file_of(base)
            if file and not is_runtime(str(file)) and (base is cls or is_users(str(file))):
                files[_module_name(base, file)] = file
    return {module: Source(str(files[module]), file_hash(files[module])) for module in sorted(files)}


def import_path() -> tuple[str, ...]:
    """The folders from which this process imports users' code. Workers will look there too."""
    folders = (Path(entry).resolve() for entry in sys.path)
    return tuple(
        dict.fromkeys(str(folder) for folder in folders if folder.is_dir() and is_users(f"{folder}/"))
    )


def _definition(thing: Any) -> Any:
    """What has the name: a class or a function itself, and for anything else its class."""
    return thing if isinstance(thing, type) or inspect.isfunction(inspect.unwrap(thing)) else type(thing)


def _file_of(cls: Any) -> Path | None:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file).resolve() if file and Path(file).is_file() else None


def _module_name(cls: Any, file: Path | None) -> str:
    if cls.__module__ != "__main__" or file is None:
        return str(cls.__module__)
    started_as = getattr(sys.modules["__main__"].__spec__, "name", "__main__")  # With `python -m`.
    return started_as if started_as != "__main__" else file.stem.replace(".", "_").strip("_")


def _require_loadable(cls: Any, file: Path | None) -> None:
    if file is None:
        where = "a notebook cell or at a prompt"
    elif "<locals>" in cls.__qualname__:
        where = "a function"
    elif "<lambda>" in cls.__qualname__:
        where = "an expression, with no name"
    elif cls.__module__ == "__main__" and _is_guarded(cls.__qualname__.partition(".")[0], file):
        where = "the block `if __name__ == '__main__':`"
    else:
        return
    raise InvalidInput(
        "unloadable",
        f"Workers cannot load {cls.__name__}, because it is defined in {where}. Move it to the top level of a "
        ".py file and import it from there. In a notebook, `%%writefile my_world.py` does that. "
        "`hortus.testing.run` takes it as it is.",
    )


def _refuse_secrets(name: str, config: Any) -> None:
    for field, value in config.items() if isinstance(config, dict) else ():
        if redacted(text := msgspec.json.encode(value).decode()) != text:
            raise InvalidInput(
                "secret_in_spec",
                f"{name}.{field} holds a key or a password, and a run's spec is stored with these fields. "
                "Take it out, and read it from an environment variable where it is used.",
            )


def _is_guarded(name: str, script: Path) -> bool:
    body = ast.parse(script.read_bytes()).body
    guards = (node for node in body if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test))
    return any(getattr(node, "name", None) == name for guard in guards for node in guard.body)


def _config_of(thing: Any) -> Any:
    name = type(thing).__name__
    if isinstance(thing, msgspec.Struct) or dataclasses.is_dataclass(thing):
        return msgspec.json.decode(msgspec.json.encode(rebuilt(thing)))
    try:
        if getattr(thing, "__dict__", None) == getattr(type(thing)(), "__dict__", None):
            return None
    except TypeError:
        pass
    raise InvalidInput(
        "unloadable",
        f"Workers cannot rebuild this {name} with its attributes. Make it a dataclass or a msgspec Struct, whose "
        f"fields are stored, or pass the class {name} itself, which is built with no arguments.",
    )
