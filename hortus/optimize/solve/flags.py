"""Converts between the flags of `hortus solve` and the keys of a problem."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

from hortus.optimize.solve.problem import Problem, mistake


def keys_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the keys that the parsed flags give. Numbers stay text, so that they get the checks of a file's."""
    keys = {key: options.get(key) for key in Problem.model_fields}
    keys |= {key: list(options[key]) for key in ("objectives", "keep_files")}
    keys["constraints"] = list(options["constraint"])
    keys["variables"] = _variables(options["variable"])
    keys["bounds"] = list(map(_numbers, options["bound"]))
    keys["x0"] = options["x0"] and _numbers(options["x0"])
    return {key: value for key, value in keys.items() if value not in (None, [], {})}


def flags_of(keys: Mapping[str, Any]) -> list[str]:
    texts = {key: value if isinstance(value, list) else [value] for key, value in keys.items()}
    texts["variables"] = [variable_text(*each) for each in keys.get("variables", {}).items()]
    texts["bounds"] = [f"{low},{high}" for low, high in keys.get("bounds", ())]
    texts["x0"] = [",".join(map(str, keys["x0"]))] if "x0" in keys else []
    return [f"--{key}={text}" for key, listed in texts.items() for text in listed]


def variable_text(name: str, keys: Mapping[str, Any]) -> str:
    """Returns the variable as a line of TOML, in which text, numbers and lists are written as in JSON."""
    values = {
        key: repr(it) if isinstance(it, float) else json.dumps(it, ensure_ascii=False)
        for key, it in keys.items()
    }
    quoted = name if name.isascii() else f'"{name}"'
    return f"{quoted} = {{{', '.join(f'{key} = {text}' for key, text in values.items())}}}"


def _variables(lines: Sequence[str]) -> dict[str, Any]:
    """Each is a line of a problem file's table `[variables]`."""
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise mistake(
            f"--variable cannot be read: {error}. Write each as in a problem file: 'width = {{min = 1, max = 2}}'."
        ) from None


def _numbers(text: str) -> list[str | None]:
    parts = [part.strip() for part in text.strip("[]() ").split(",")]
    return [None if part.lower() in ("", "none", "null") else part for part in parts]
