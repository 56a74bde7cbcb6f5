"""Keeping what came from the environment out of a bundle. Workers read it again, from their own."""

import ast
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePath
from types import ModuleType
from typing import Any

from hortus.spec.bundle.main_module import names_read
from hortus.spec.bundle.module_source import ModuleSource
from workers.redaction import environment_secrets, redacted
from workers.usercode.fingerprints import look_up, variable_fingerprint
from workers.usercode.statements import words_in

_READERS = ("environ", "getenv", "dotenv", "getpass", "get_password", "userdata", "BaseSettings")
# An expression that calls only these can be evaluated again without harm.
_HARMLESS = {
    *("get", "getenv", "int", "float", "str", "bool", "split", "strip", "lower", "upper"),
    *("Path", "resolve", "absolute", "with_name", "with_suffix", "abspath", "realpath", "dirname", "join"),
}
_SECRET_NAME = re.compile(r"api_?key|password|passwd|secret|authorization|(^|_)(token|pass)$", re.IGNORECASE)
_RANDOM_WORD = re.compile(r"(?<![\w+=-])(?=[\w+=-]*\d)(?=[\w+=-]*[a-zA-Z])[\w+=-]{16,}", re.ASCII)
_SHORTEST, _ALWAYS_A_KEY = 8, 20
_MOST_TEXTS_IN_SETTINGS = 200


def is_from_environment(
    source: ModuleSource, name: str, source_of: Callable[[str], ModuleSource | None], depth: int = 0
) -> bool:
    """Whether its statement only reads the environment, and reading that again gives the value that it has now.

    A path that comes from `__file__` counts too, since it must follow a file that has moved.
    """
    value, statement = look_up(source.module, name), next(reversed(source.bindings(name)), None)
    if depth > 8 or isinstance(value, ModuleType):
        return False
    match statement:
        case ast.ImportFrom(module=module, names=names):
            original = next((each.name for each in names if (each.asname or each.name) == name), name)
            homes = (source_of(each) for each in source.imports() if each.endswith(module or ""))
            home = next((each for each in homes if each and look_up(each.module, original) is value), None)
            return home is not None and is_from_environment(home, original, source_of, depth + 1)
        case ast.Assign([ast.Name()], expression) | ast.AnnAssign(ast.Name(), _, ast.expr() as expression):
            words, others = words_in(ast.walk(expression)), set(names_read(statement)) - {name}
            is_path = "__file__" in words and isinstance(value, str | PurePath)
            return (
                is_path
                or not words.isdisjoint(_READERS)
                or any(is_from_environment(source, each, source_of, depth + 1) for each in others)
            ) and _gives(expression, source, value)
    return False


def _gives(expression: ast.expr, source: ModuleSource, value: Any) -> bool:
    called = words_in(node.func for node in ast.walk(expression) if isinstance(node, ast.Call))
    with suppress(Exception):
        if called <= _HARMLESS:
            again = eval(compile(ast.Expression(expression), source.file, "eval"), dict(vars(source.module)))
            return variable_fingerprint(again) == variable_fingerprint(value)
    return False


class Secrets:
    """Finds keys among a variable's texts. `sources` are the user's modules.

    inside: environment variables, longest first, whose values are looked for inside a text.
    whole: the names of the other long ones, by their values.
    """

    def __init__(self, sources: Sequence[ModuleSource]) -> None:
        self._code = b"\n".join(each.all_text() for each in sources)
        values = {
            name: text for name, text in os.environ.items() if len(text) >= _SHORTEST and text[0] != "/"
        }
        quoted = {
            name: text for name, text in values.items() if self._has(f'"{name}"') or self._has(f"'{name}'")
        }
        self.inside = dict(sorted((quoted | environment_secrets()).items(), key=lambda pair: -len(pair[1])))
        self.whole = {text: name for name, text in values.items() if len(text) >= _ALWAYS_A_KEY}
        self._reads_keys = any(map(self._has, _READERS))

    def any_in(self, texts: Sequence[tuple[str, str]]) -> bool:
        """Each text comes with the name that it has. A table of data may be full of ids, which only look like keys."""
        judges_shapes = self._reads_keys and len(texts) <= _MOST_TEXTS_IN_SETTINGS
        return any(
            len(text) >= _SHORTEST
            and (_SECRET_NAME.search(name) or (judges_shapes and self._has_random_word(text)))
            and not self._has(text)
            for name, text in texts
        )

    def without_keys(self, words: Sequence[str]) -> tuple[str, ...]:
        """A command line in which each key has been replaced."""
        kept = []
        for before, word in pairwise(["", *words]):
            flag, _, text = word.partition("=") if word.startswith("-") else ("", "", word)
            name = flag or (before if before.startswith("-") and "=" not in before else "")
            is_key = any(secret in text for secret in self.inside.values()) or text in self.whole
            if is_key or self.any_in([(name.replace("-", "_"), text)]):
                word = f"{flag}=[redacted]" if flag else "[redacted]"
            kept.append(redacted(word))
        return tuple(kept)

    def _has_random_word(self, text: str) -> bool:
        is_path = text.startswith(("/", "."))
        return len(text) < 5000 and not is_path and not all(map(self._has, _RANDOM_WORD.findall(text)))

    def _has(self, text: str) -> bool:
        return text.encode(errors="replace") in self._code
