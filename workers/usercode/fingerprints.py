"""Fingerprints of a program's variables. The caller takes them, and a worker compares what it has loaded."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, reduce
from types import BuiltinFunctionType, CellType, FunctionType, ModuleType
from typing import Any

from contracts.annotations import annotations_of
from contracts.value_types import Unsupported
from contracts.values import Canonical
from workers.redaction import environment_secrets
from workers.usercode.origins import is_users_module
from workers.usercode.statements import code_digest

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}{'-O' * sys.flags.optimize}"
MISSING = object()
MOST_ITEMS = 2_000_000

# These modules' objects hold addresses or a set's order, so they are known by the attribute that they were made from.
_MADE_FROM = {"langgraph.graph.state": "builder", "pydantic.type_adapter": "_type"}
_GLOBAL_GENERATORS = {"random": "_inst", "numpy.random.mtrand": "_rand"}


class TooLarge(Exception):
    """Walking the value would hold up the start of the run."""


def size_of(value: Any) -> int:
    """How many items it adds to a walk. An array is copied whole, so a hundred of its bytes count as one."""
    if isinstance(value, list | tuple | dict | set | frozenset):
        return len(value)
    return int(value.nbytes) // 100 if type(value).__module__ == "numpy" and hasattr(value, "nbytes") else 1


def look_up(module: ModuleType | None, name: str) -> Any:
    """A global, or an attribute of a class as the class holds it. It is MISSING if there is none."""
    return reduce(
        lambda owner, part: getattr(owner, "__dict__", {}).get(part, MISSING), name.split("."), module
    )


def functions_of(value: Any) -> list[FunctionType]:
    """The functions behind a property, a class method or a decorator that keeps `__wrapped__`."""
    if isinstance(value, property):
        return [each for each in (value.fget, value.fset, value.fdel) if isinstance(each, FunctionType)]
    if isinstance(value, cached_property):
        return functions_of(value.func)
    if isinstance(value, staticmethod | classmethod):
        return functions_of(value.__func__)
    wrapped = (
        None if isinstance(value, type | ModuleType) else getattr(value, "__dict__", {}).get("__wrapped__")
    )
    own = [value] if isinstance(value, FunctionType) else []
    return own + (functions_of(wrapped) if wrapped is not None and wrapped is not value else [])


def is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and is_users_module(value.__globals__.get("__name__"))


def home_of(thing: Any) -> tuple[Any, Any]:
    """Its module and its qualified name, if it has them."""
    try:
        return thing.__module__, thing.__qualname__
    except Exception:  # A `__getattr__` that reads a dict raises KeyError.
        return None, None


def is_importable(thing: Any) -> bool:
    """Whether its module and its qualified name lead back to it."""
    module, name = home_of(thing)
    return (
        isinstance(module, str) and isinstance(name, str) and look_up(sys.modules.get(module), name) is thing
    )


def global_generator(value: Any) -> list[str] | None:
    """A reference to it, if it is the generator that `random.seed` or `numpy.random.seed` sets.

    `from random import choice` gives one of its methods, and the method of a copy would ignore those seeds.
    """
    name = _GLOBAL_GENERATORS.get(module := type(value).__module__)
    return ["named", module, name] if name and value is look_up(sys.modules.get(module), name) else None


def variable_fingerprint(value: Any, shared: Sequence[Any] = ()) -> str:
    """A class is known by its fields, and a function by its code and by all that it has captured.

    `shared` has objects inside it that other variables hold too. With a copy of one, the fingerprint differs.
    """
    if isinstance(value, type):
        kinds = {name: getattr(kind, "__name__", kind) for name, kind in annotations_of(value).items()}
        fields = {
            name: kind if kind in ("bool", "float", "int", "str") else "" for name, kind in kinds.items()
        }
        members = [(each.name, each.value) for each in getattr(value, "__members__", {}).values()]
        value = value.__name__, value.__bases__, fields, _defaults(value), members
    elif functions := [each for each in functions_of(value) if is_users_function(each)]:
        value = list(map(_parts, functions))
    try:
        return _Variables().fingerprint([*shared, value] if shared else value)
    except TooLarge:
        return ""


def is_opaque(value: Any) -> bool:
    """Whether it is a library's object that a fingerprint knows only by its type."""
    with suppress(TooLarge):
        return not (is_users_module(type(value).__module__) or _Variables(in_library=True).fingerprint(value))
    return True


def _defaults(cls: type) -> Any:
    """Those of a record's fields. Each library keeps them in a place of its own."""
    own = vars(cls)
    init = own.get("__init__") if hasattr(cls, "__dataclass_fields__") else None
    by_place = getattr(cls, "__struct_defaults__", getattr(init, "__defaults__", None))
    of_model = {name: field.default for name, field in own.get("__pydantic_fields__", {}).items()}
    by_name = of_model or own.get("_field_defaults") or getattr(init, "__kwdefaults__", None)
    return (by_place, by_name) if by_name else by_place


def _parts(function: FunctionType) -> list[Any]:
    attributes = {name: value for name, value in vars(function).items() if not name.startswith("__")}
    defaults = function.__defaults__, function.__kwdefaults__
    return [code_digest(function.__code__), defaults, function.__closure__, attributes]


class _Variables(Canonical):
    """A library's object is compared only if all of it can be read. A client or a connection is known by its type."""

    def __init__(self, *, in_library: bool = False) -> None:
        super().__init__()
        self._in_library, self._secrets, self._left = in_library, environment_secrets().values(), MOST_ITEMS

    def tree(self, value: Any) -> Any:
        for secret in self._secrets if type(value) is str else ():  # Each role may have a key of its own.
            value = value.replace(secret, "")
        return super().tree(value)

    def other(self, value: Any) -> Any:
        if is_users_function(value) and not is_importable(value):
            self.number(value)
            return ["function", self.tree(_parts(value))]
        if isinstance(value, type | FunctionType | BuiltinFunctionType | ModuleType):
            return ["definition", value.__name__]
        if isinstance(value, CellType):
            with suppress(ValueError):  # It is empty.
                return ["cell", self.tree(value.cell_contents)]
            return ["cell"]
        if type(value).__module__.partition(".")[0] in ("typing", "types", "logging", "loguru", "structlog"):
            return ["no part of a result"]
        if is_users_module(type(value).__module__):
            return super().other(value)
        if (source := _MADE_FROM.get(type(value).__module__)) and hasattr(value, source):
            return self.tree(getattr(value, source))
        if self._in_library:
            return self._reduced(value)
        return [type(value).__name__, _Variables(in_library=True).fingerprint(value)]

    def _reduced(self, value: Any) -> Any:
        self.number(value)
        try:
            # A tensor's own form holds an address. The class is asked, since a mock has every attribute.
            if hasattr(type(value), "detach") and hasattr(value, "numpy"):
                parts = value.detach().cpu().numpy()
            else:
                parts = value.__reduce_ex__(4)
                if not isinstance(parts, str):
                    parts = *parts[1:3], *(list(each or ()) for each in parts[3:5])
        except Exception:
            parts = None
        if parts is None:
            raise Unsupported(f"a {type(value).__name__}")
        return self.tree(parts)

    def by_row(self, value: Any, name: str, row: Any) -> Any:
        if reference := global_generator(value):
            return reference
        self._left -= size_of(value)
        if self._left < 0:
            raise TooLarge
        if self._in_library and name not in ("set", "frozenset"):  # One unreadable part spoils the whole.
            return super(Canonical, self).by_row(value, name, row)
        return super().by_row(value, name, row)
