"""Encoding one variable for workers. `workers/usercode/variables.py` reads what this writes."""

import sys
from contextlib import suppress
from functools import lru_cache
from types import CellType, FunctionType, ModuleType
from typing import Any, Protocol

from contracts.value_types import Unsupported, ValueType
from contracts.values import Encoder
from hortus.spec.bundle.environment_reads import Secrets
from workers.redaction import holds_secret
from workers.usercode.fingerprints import (
    MOST_ITEMS,
    global_generator,
    is_importable,
    is_users_function,
    size_of,
)
from workers.usercode.origins import is_users_module


class Names(Protocol):
    """What a `Carrier` asks of the bundle that is being made. Each answer also adds to that bundle."""

    def owner(self, value: Any, asker: object) -> list[Any] | None:
        """A reference to the other variable that holds this very object, if there is one."""

    def global_name(self, value: Any, asker: object) -> list[Any] | None:
        """A reference to a global that holds an object which cannot be carried."""

    def definition(self, value: Any) -> list[Any]: ...

    def module(self, module: ModuleType) -> str: ...

    def function(self, function: FunctionType) -> tuple[str, int]: ...


class Carrier(Encoder):
    """`top` is the variable's own value. A function there is encoded even if it has a name."""

    def __init__(self, names: Names, key: object, top: Any, secrets: Secrets, *, is_home: bool) -> None:
        super().__init__()
        self._names, self._key, self._top, self._is_home = names, key, top, is_home
        self._secrets, self._left = secrets, MOST_ITEMS
        self._texts: list[tuple[str, str]] = []
        self._names_of_texts: dict[int, str] = {}

    def carried(self, name: str) -> bytes:
        self._names_of_texts[id(self._top)] = name
        data = self.encode(self._top)
        if holds_secret(data) or self._secrets.any_in(self._texts):
            raise Unsupported("what looks like a key or a password")
        return data

    @property
    def objects(self) -> list[Any]:
        """The mutable objects that it has written out."""
        return self._kept

    def tree(self, value: Any) -> Any:
        if type(value) is str:
            return self._text(value)
        if id(value) not in self._numbers and (reference := self._names.owner(value, self._key)):
            return reference
        return super().tree(value)

    def by_row(self, value: Any, name: str, row: ValueType) -> Any:
        if reference := global_generator(value):
            return reference
        self._left -= size_of(value)
        if self._left < 0:
            raise Unsupported("too much data")
        if isinstance(value, dict):
            self._names_of_texts |= {
                id(item): key for key, item in value.items() if type(key) is type(item) is str
            }
        if name in ("set", "frozenset") and all(type(item) is str for item in value):
            # The same program must give the same bundle, whatever its hash seed.
            row = row._replace(contents=sorted) if row.contents else row._replace(parts=sorted)
        return super().by_row(value, name, row)

    def other(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return ["module", self._names.module(value)]
        if isinstance(value, CellType):
            self.number(value)
            return ["cell"]
        if is_users_function(value) and ((value is self._top and self._is_home) or not is_importable(value)):
            return self._function(value)
        if isinstance(value, type) or is_importable(value):
            return self._names.definition(value)
        if name := _constants_of(value.__class__).get(id(value)):
            return ["named", type(value).__module__, name]
        numbered = len(self._kept)
        try:
            return self.instance(value)
        except Unsupported:
            if value is self._top or not (reference := self._names.global_name(value, self._key)):
                raise
        for each in self._kept[numbered:]:
            del self._numbers[id(each)]
        del self._kept[numbered:]
        return reference

    def _function(self, function: FunctionType) -> Any:
        cells, contents = function.__closure__ or (), []
        node = ["function", *self._names.function(function), self.tree(cells or None)]
        self.number(function)
        for place, cell in enumerate(cells):
            with suppress(ValueError):  # It is empty.
                contents.append((place, cell.cell_contents))
        kept = ("__name__", "__qualname__", "__doc__", "__defaults__", "__kwdefaults__")
        attributes = {name: getattr(function, name) for name in kept} | vars(function)
        return [*node, self.tree(attributes), self.tree(contents)]

    def _text(self, text: str) -> Any:
        """A key from the environment is replaced by its variable's name."""
        if name := self._secrets.whole.get(text):
            return ["environment", "", name, ""]
        for name, secret in self._secrets.inside.items():
            if secret in text:
                before, _, after = text.partition(secret)
                return ["environment", self._text(before), name, self._text(after)]
        self._texts.append((self._names_of_texts.get(id(text), ""), text))
        return super().tree(text)


@lru_cache(maxsize=256)
def _constants_of(kind: type) -> dict[int, str]:
    """A library compares its sentinels by identity, so they must be named and never copied."""
    home = sys.modules.get(kind.__module__)
    if home is None or is_users_module(kind.__module__):
        return {}
    return {id(value): name for name, value in vars(home).items() if type(value) is kind}
