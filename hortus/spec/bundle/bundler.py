"""Making a run's bundle: all of the user's code that its spec reaches, with the values that it has right now.

The search starts from the spec's classes and functions, and follows the globals that their code reads. Each of
those becomes a variable of the bundle. Its value is carried if it can be encoded. Otherwise its module must make
it again, and a fingerprint lets the worker check the result.
"""

import ast
import re
import sys
import warnings
from collections import deque
from collections.abc import Hashable
from enum import Enum
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import msgspec
from msgspec.structs import replace

from contracts.aliases import stored_module, stored_name
from contracts.annotations import annotations_of
from contracts.bundle import MAX_VALUE_BYTES, NOTEBOOK, Bundle, Variable
from contracts.errors import InvalidInput
from contracts.signatures import underlying_function
from contracts.value_types import Unsupported
from contracts.values import is_only_itself
from hortus.spec.bundle.carrier import Carrier
from hortus.spec.bundle.environment_reads import Secrets, is_from_environment
from hortus.spec.bundle.main_module import Needed, Script, is_empty_container
from hortus.spec.bundle.modules import Modules
from hortus.spec.bundle.reach import Reach
from workers.redaction import holds_secret
from workers.usercode.fingerprints import (
    MISSING,
    PYTHON,
    functions_of,
    home_of,
    is_importable,
    is_opaque,
    is_users_function,
    look_up,
    variable_fingerprint,
)
from workers.usercode.loader import has_hash
from workers.usercode.statements import bound_names

Key = tuple[str, str]  # A module's name in this process, and a variable's name there.

_OBJECTS, _SHARED = "<objects>", ""
_ALWAYS_FITS = 1000


class Bundler:
    """`needs_preflight` says that only loading the bundle can show whether workers will get the same."""

    def __init__(self, max_value_bytes: int = MAX_VALUE_BYTES) -> None:
        self.needs_preflight = False
        self._max_bytes = max_value_bytes
        self._modules = Modules()
        self._sources = self._modules.included
        self._secrets_in = cache(Secrets)
        self._reach = Reach(self._modules, self._need, self.definition)
        self._needed: dict[Key, Any] = {}
        self._pending = deque[Key]()
        self._encoded: dict[Key, bytes | Unsupported] = {}
        self._from_environment: set[Key] = set()
        self._owners: dict[int, Key] = {}
        self._holders: dict[int, tuple[Key, Any]] = {}  # The variable that has each mutable object inside it.
        self._shares: dict[Key, dict[Key, None]] = {}  # The other variables that each refers to, in order.

    def add_definition(self, thing: Any) -> tuple[str, str]:
        """Add a class or a function. Returns the module and the name by which a worker finds it."""
        try:
            _, module, name = self.definition(thing)
        except Unsupported as error:
            raise _cannot_carry(thing.__name__, error) from None
        return module, name

    def add_object(self, thing: Any) -> int:
        """Add something that no name leads to. Returns its place among the bundle's objects."""
        index = sum(module == _OBJECTS for module, _ in self._needed)
        self._add((_OBJECTS, str(index)), thing)
        self.needs_preflight = True
        return index

    def build(self) -> Bundle | None:
        """None if the spec reaches nothing of the user's."""
        while self._pending:
            while self._pending:
                self._process(self._pending.popleft())
            self._reach.attributes()
            for module, script in self._modules.scripts().items():
                for read in sorted(script.choose(self._globals_of(module))):
                    self._need(module, read)
        if not self._needed:
            return None
        variables = tuple(self._variable(key) for key in self._needed if key[0] != _OBJECTS)
        objects = tuple(self._object(key) for key in self._needed if key[0] == _OBJECTS)
        packages = self._modules.include_imports()
        self.needs_preflight |= any(each.has_own_steps for each in self._modules.scripts().values())
        self.needs_preflight |= any(each.must_match for each in variables)
        modules = self._modules.stored()
        return Bundle(
            modules=modules,
            variables=variables,
            objects=objects,
            python=PYTHON,
            packages=packages,
            argv=self._command_line(),
        )

    def is_like_an_import(self) -> bool:
        """Whether the source alone shows that importing today's files gives all the same values."""
        for source in self._sources.values():
            if not has_hash(source.file, source.stored().sha256) or holds_secret(source.source):
                return False
            if source.module and source.command_line_statements & set(source.tree.body):
                return False
        own = (key for key in self._needed if key not in self._from_environment)
        return not self.needs_preflight and all(
            module in self._sources and self._sources[module].spells_out(name) for module, name in own
        )

    # A Carrier asks for the next five.

    def owner(self, value: Any, asker: Any) -> list[Any] | None:
        if (held := self._holders.get(id(value))) and held[0] != asker and id(value) not in self._owners:
            self._add((_SHARED, str(len(self._needed))), value)
        if (key := self._owners.get(id(value), asker)) == asker:
            return None
        self._shares[asker][key] = None
        return self._reference(key)

    def global_name(self, value: Any, asker: Any) -> list[Any] | None:
        homes = [asker[0]] if asker[0] in self._sources else [*self._sources, "__main__"]
        for module in filter(self._modules.find, homes):
            for name, each in vars(sys.modules[module]).items():
                if each is value and not re.fullmatch(r"_+\d*", name):  # IPython keeps results under those.
                    self._need(module, name)
                    return self._reference((module, name))
        return None

    def definition(self, thing: Any) -> list[Any]:
        module, name = thing.__module__, thing.__qualname__
        if not is_importable(thing):
            other = look_up(sys.modules.get(module), name)
            if isinstance(other, type) and isinstance(thing, type) and self._modules.find(module):
                raise InvalidInput(
                    "code_differs",
                    f"The spec uses an older {name}, which has been defined again since. Run the statements that "
                    f"use {name} again, such as those that define your world, and make the spec anew.",
                )
            if thing is type(None):
                return ["named", "types", "NoneType"]
            if reference := self.global_name(thing, (module, "")):
                return reference
            raise Unsupported(f"the class {thing.__name__}, which is defined inside a function")
        if not self._modules.find(module):
            return ["named", stored := stored_module(module), stored_name(stored, name)]
        for end in range(name.count(".") + 1):
            self._need(module, ".".join(name.split(".")[: end + 1]))
        return self._reference((module, name))

    def module(self, module: ModuleType) -> str:
        source = self._modules.include(module.__name__)
        self._reach.held_modules.append(module)
        return source.name if source else module.__name__

    def function(self, function: FunctionType) -> tuple[str, int]:
        self._reach.function(function)
        source = self._sources.get(function.__globals__["__name__"])
        if source is None or not source.has_code(function.__code__):
            raise Unsupported(f"the function {function.__name__}, which has no source")
        for kind in annotations_of(function).values():
            self._reach.annotation(kind, function.__globals__["__name__"])
        return source.name, source.index_of(function.__code__)

    def _reference(self, key: Key) -> list[Any]:
        return ["named", *self._stored_key(key)]

    def _stored_key(self, key: Key) -> Key:
        return key[0] and self._sources[key[0]].name, key[1]

    def _need(self, module: str, name: str) -> None:
        if (module, name) in self._needed or (name.startswith("__") and name.endswith("__")):
            return
        value = look_up(sys.modules.get(module), name)
        if value is not MISSING and self._modules.include(module):
            self._add((module, name), value)

    def _add(self, key: Key, value: Any) -> None:
        """The first variable that holds a mutable object owns it, and all others refer to that one."""
        self._needed[key] = value
        self._pending.append(key)
        is_mutable = not isinstance(value, Hashable) or is_only_itself(value) or id(value) in self._holders
        if not is_mutable or _has_name(value) or key[0] == _OBJECTS or id(value) in self._owners:
            return
        self._owners[id(value)] = key
        if id(value) in self._holders:  # Another variable has a copy inside it, and must be encoded again.
            holder, _ = self._holders[id(value)]
            self._holders = {number: held for number, held in self._holders.items() if held[0] != holder}
            self._pending.append(holder)

    def _process(self, key: Key) -> None:
        (module, name), value, source = key, self._needed[key], self._sources.get(key[0])
        is_home = home_of(value) == key
        is_own_class = isinstance(value, type) and value.__module__ == module
        if is_own_class := is_own_class and (is_home or not is_importable(value)):
            self._reach.class_(value, module, name)
        for function in functions_of(value):
            self._reach.function(function)
        try:
            if source and is_from_environment(source, name, self._modules.find):
                self._from_environment.add(key)
                raise Unsupported("a value from the environment")
            if is_own_class or (is_home and not is_users_function(value)):
                raise Unsupported("a definition")
            self._encoded[key] = self._carried(key, value, is_home=is_home)
        except Unsupported as error:
            self._encoded[key] = error
            self._reach.what_made(value, module, name)
        if source:
            source.warn_if_edited(name, value)

    def _carried(self, key: Key, value: Any, *, is_home: bool) -> bytes:
        self._shares[key] = {}
        data = (carrier := Carrier(self, key, value, self._secrets(), is_home=is_home)).carried(key[1])
        if key[0] in self._sources and data == msgspec.msgpack.encode(self._reference(key)):
            raise Unsupported("a class that a library has made")  # Only this very variable leads to it.
        others = (each for other, each in self._encoded.items() if isinstance(each, bytes) and other != key)
        if len(data) > _ALWAYS_FITS and sum(map(len, others)) + len(data) > self._max_bytes:
            raise Unsupported(f"{len(data):,} bytes, and all values together may have {self._max_bytes:,}")
        self._holders |= {id(each): (key, each) for each in carrier.objects if not _has_name(each)}
        return data

    def _is_carried(self, key: Key) -> bool:
        return isinstance(self._encoded.get(key), bytes)

    def _globals_of(self, module: str) -> dict[str, Needed]:
        def held_by(key: Key) -> list[str]:
            return [it[1] for it in self._shares.get(key, ()) if it[0] == module and not self._is_carried(it)]

        return {
            name: Needed(value, self._is_carried((home, name)), held_by((home, name)))
            for (home, name), value in self._needed.items()
            if home == module and "." not in name
        }

    def _secrets(self) -> Secrets:
        return self._secrets_in(tuple(self._sources.values()))

    def _command_line(self) -> tuple[str, ...]:
        """It is empty unless a worker may have to run a statement that reads it."""
        for module, source in self._sources.items():
            for statement in filter(source.runs_in_workers, source.command_line_statements):
                names = bound_names(statement)
                if not (names and all(self._is_carried((module, it)) for it in names)):
                    return self._secrets().without_keys(sys.argv)
        return ()

    def _variable(self, key: Key) -> Variable:
        (module, name), value, encoded = key, self._needed[key], self._encoded[key]
        if module == _SHARED:
            return Variable(_SHARED, name, "", self._object(key))
        source, is_definition = self._sources[module], isinstance(value, type) or bool(functions_of(value))
        variable = Variable(source.name, name, "", is_definition=is_definition)
        if key in self._from_environment or (is_definition and source.is_rewritten):
            return variable
        if isinstance(encoded, bytes):
            shared = [each for each in self._shares[key] if self._is_carried(each)]
            if shared:
                sharing = variable_fingerprint(value, [self._needed[each] for each in shared])
                variable = replace(variable, shares=tuple(map(self._stored_key, shared)), sharing=sharing)
            return replace(variable, fingerprint=variable_fingerprint(value), value=encoded)
        binding = source.binding(name.partition(".")[0], value)
        if key in self._reach.assigned or (key in self._reach.filled and is_empty_container(binding)):
            return variable  # The code makes it at its first use, as it often does a client.
        if source.file == NOTEBOOK and not (binding or source.bindings("*")):
            raise _cannot_carry(name, encoded)
        self.needs_preflight |= binding is None
        must_match = isinstance(source, Script) and source.must_match(name, value)
        if must_match and binding and not is_definition and not source.may_repeat(binding):
            raise _cannot_carry(name, encoded)
        if (
            isinstance(source, Script)
            and not is_definition
            and is_opaque(value)
            and (changes := source.left_out_changes(name, value))
        ):
            warnings.warn(
                f"Workers make their own {name}, without running `{ast.unparse(changes[0]):.80}`, and Hortus cannot "
                f"compare it with yours. If they need that statement, put it in a function that returns {name}.",
                stacklevel=1,
            )
        return replace(variable, fingerprint=variable_fingerprint(value), must_match=must_match)

    def _object(self, key: Key) -> bytes:
        if isinstance(encoded := self._encoded[key], Unsupported):
            thing = underlying_function(self._needed[key]) or type(self._needed[key])
            raise _cannot_carry(thing.__name__, encoded)
        return encoded


def _has_name(value: Any) -> bool:
    """All that hold such a value refer to it by its own name, so no variable owns or holds it."""
    return value is None or isinstance(value, type | ModuleType | Enum) or is_importable(value)


def _cannot_carry(name: str, error: Unsupported) -> InvalidInput:
    return InvalidInput(
        "unloadable",
        f"Workers cannot be given {name}, because it holds {error}. Make that in one statement at the top level of "
        "a file or a cell, and refer to it by its name. `hortus.testing.run` takes it as it is.",
    )
