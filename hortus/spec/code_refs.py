"""Referring to users' code so that another process can load it, and pinning the files that define it."""

import dataclasses
import inspect
import sys
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, TypeVar

import msgspec

from contracts.aliases import stored_module, stored_name
from contracts.bundle import Bundle
from contracts.encoding import MAX_PAYLOAD_BYTES, storable
from contracts.errors import InvalidInput
from contracts.signatures import underlying_function
from contracts.stored_spec import BY_VALUE, CodeRef, Source
from contracts.tools import FunctionTool
from contracts.world import World
from hortus.spec.bundle.bundler import Bundler
from hortus.spec.bundle.main_module import script_name
from workers.redaction import holds_secret, redacted
from workers.usercode.fingerprints import is_importable
from workers.usercode.loader import file_hash
from workers.usercode.origins import is_runtime, is_users

T = TypeVar("T")


def code_of(thing: Any, bundler: Bundler | None = None) -> CodeRef:
    """A reference to a function, a class or an instance, whose code is added to the `bundler`'s bundle.

    Without a bundler, users' code may be known to this process only.
    """
    thing = thing.function if isinstance(thing, FunctionTool) and not is_importable(thing) else thing
    definition = _definition(thing)
    is_built_in = is_runtime(str(_file_of(definition)))
    try:
        config = None if thing is definition else _config_of(thing)
    except InvalidInput as error:
        if bundler and not isinstance(thing, World) and error.code != "invalid_spec":
            return _by_value(thing, bundler)
        if bundler:
            raise
        config = f"only in this process, at {id(thing)}"
    if is_built_in:
        module = stored_module(definition.__module__)
        name = stored_name(module, definition.__qualname__)
        return CodeRef(module, name, config, getattr(definition, "rules_version", None))
    if bundler is None:
        return CodeRef(
            _module_name(definition), definition.__qualname__, config if _has_no_secret(config) else id(thing)
        )
    _refuse_secrets(definition.__name__, config)
    if not (isinstance(definition, type) or is_importable(definition)):
        return _by_value(thing, bundler)
    return CodeRef(*bundler.add_definition(definition), config)


def identity(thing: Any) -> Hashable:
    """Each `shop.price` or `partial(price, shop)` is a new object, but the same function of the same shop."""
    if isinstance(thing, FunctionTool):
        return identity(thing.function), thing.terms, vars(thing)["__name__"], thing.__doc__
    if isinstance(thing, MethodType):
        return id(thing.__func__), id(thing.__self__)
    if type(thing) is partial and not vars(thing):
        keywords = frozenset((name, id(value)) for name, value in thing.keywords.items())
        return identity(thing.func), tuple(map(id, thing.args)), keywords
    return id(thing)


def _by_value(thing: Any, bundler: Bundler) -> CodeRef:
    return CodeRef(BY_VALUE, _definition(thing).__qualname__, bundler.add_object(thing))


def rebuilt(thing: T) -> T:
    """A Struct or a dataclass as a worker will have it: with 1.0 in a float field, and sharing nothing."""
    name = type(thing).__name__
    try:
        data = storable(thing, f"{name}'s fields", most_bytes=_most_bytes(thing))
        return msgspec.json.decode(data, type=type(thing))
    except msgspec.ValidationError as error:
        raise InvalidInput("invalid_spec", f"{name}'s fields do not match their types: {error}.") from None
    except TypeError as error:
        raise InvalidInput("unstorable", f"{name}'s fields cannot be stored: {error}.") from None


def _most_bytes(thing: object) -> int:
    """Only one of our own classes may ask for more room, as a study does for its schedule."""
    is_ours = type(thing).__module__.startswith("hortus.")
    return getattr(thing, "most_bytes", MAX_PAYLOAD_BYTES) if is_ours else MAX_PAYLOAD_BYTES


def sources_of(things: Iterable[Any], bundle: Bundle | None) -> dict[str, Source]:
    """The users' files that define these things, or their bases."""
    sources = {}
    for definition in dict.fromkeys(map(_definition, things)):
        for base in getattr(definition, "__mro__", [definition]):
            name, file = _module_name(base), _file_of(base)
            if stored := bundle and bundle.modules.get(name):
                sources[name] = Source(stored.file, stored.sha256)
            elif file and not is_runtime(str(file)) and (base is definition or is_users(str(file))):
                sources[name] = Source(str(file), file_hash(file))
    return dict(sorted(sources.items()))


def import_path() -> tuple[str, ...]:
    """The folders from which this process imports users' code. Workers will look there too."""
    folders = (Path(entry).resolve() for entry in sys.path)
    return tuple(
        dict.fromkeys(str(folder) for folder in folders if folder.is_dir() and is_users(f"{folder}/"))
    )


def _definition(thing: Any) -> Any:
    """What has the name: a class or a function itself, the function behind a method, and else the class."""
    if isinstance(thing, partial | MethodType):
        return underlying_function(thing) or type(thing)
    return thing if isinstance(thing, type) or inspect.isfunction(inspect.unwrap(thing)) else type(thing)


def _module_name(definition: Any) -> str:
    is_script = definition.__module__ == "__main__" and _file_of(definition)
    return script_name(sys.modules["__main__"]) if is_script else str(definition.__module__)


def _has_no_secret(config: Any) -> bool:
    return not holds_secret(msgspec.json.encode(config))


def _file_of(cls: Any) -> Path | None:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file).resolve() if file and Path(file).is_file() else None


def _refuse_secrets(name: str, config: Any) -> None:
    for field, value in config.items() if isinstance(config, dict) else ():
        if redacted(text := msgspec.json.encode(value).decode()) != text:
            raise InvalidInput(
                "secret_in_spec",
                f"{name}.{field} holds a key or a password, and a run's spec is stored with these fields. "
                "Take it out, and read it from an environment variable where it is used.",
            )


def _config_of(thing: Any) -> Any:
    name = type(thing).__name__
    if isinstance(thing, msgspec.Struct) or dataclasses.is_dataclass(thing):
        return msgspec.json.decode(msgspec.json.encode(rebuilt(thing)))
    with suppress(TypeError, ValueError):
        if not isinstance(thing, partial | MethodType) and _attributes(thing) == _attributes(type(thing)()):
            return None
    raise InvalidInput("unloadable", f"This {name} has attributes that its class does not give it.")


def _attributes(thing: Any) -> Any:
    return object.__getstate__(thing)
