"""Applies `a.b.c=text` overrides to nested configs.

Nothing is changed in place. Each record on a key's path is rebuilt once, with all its changes, so its
validators see the final values and the order of the keys does not matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from contracts.errors import InvalidInput, alternatives
from hortus.recipes.annotations import members
from hortus.recipes.fields import field_types, field_values, is_record_type
from hortus.recipes.values import element_type, parse
from workers.usercode.origins import where

Record = TypeVar("Record")


@dataclass(frozen=True)
class Override:
    """One `key=text` as the user typed it. `path` holds the parts of the key that are still to be followed."""

    key: str
    text: str
    path: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.key}={self.text}"

    @property
    def parent(self) -> list[str]:
        """The parts of `key` that have already been followed."""
        return self.key.split(".")[: -len(self.path)]

    def deeper(self) -> "Override":
        return replace(self, path=self.path[1:])


def construct(cls: type[Record], values: Mapping[str, Any], overrides: list[Override]) -> Record:
    """Builds a `cls` from the field `values`, with the `overrides` applied."""
    types = field_types(cls)
    for override in overrides:
        if override.path[0] not in types:
            raise _unknown_step(override, types)
    changed = dict(values)
    for name, group in _by_first_step(overrides).items():
        current = values[name] if name in values else _default(cls, name)
        changed[name] = _apply(current, types[name], group, checked=issubclass(cls, BaseModel))
    try:
        return cls.model_validate(changed, by_name=True) if issubclass(cls, BaseModel) else cls(**changed)
    except ValidationError as error:
        raise _validation_error(error, overrides) from None
    except (TypeError, ValueError) as error:
        raise _bad_value(overrides, str(error)) from None
    except Exception as error:  # A user's own check, such as an assert.
        raise _bad_value(overrides, where(error)) from None


def _apply(value: Any, annotation: Any, overrides: list[Override], *, checked: bool) -> Any:
    """Returns `value` with the overrides applied. `checked` means that its parent record validates it."""
    for override in overrides:
        if override.path:
            continue
        # JSON would be decoded as the field's declared class, which would turn an ArenaConfig into an EnvConfig.
        if is_record_type(type(value)) and override.text.startswith("{"):
            raise _bad_value([override], f"give its fields one by one, as {override.key}.KEY=VALUE")
        value = parse(override.text, annotation) if checked else _convert(override, annotation)
    inner = [override for override in overrides if override.path]
    if not inner:
        return value
    if is_record_type(type(value)):
        return construct(type(value), field_values(value), inner)
    if isinstance(value, Mapping):
        return {**value} | {
            name: _apply(value.get(name), element_type(annotation), group, checked=checked)
            for name, group in _by_first_step(inner).items()
        }
    if isinstance(value, list | tuple) and value:
        items = [
            _apply(item, element_type(annotation), group, checked=checked)
            for item, group in zip(value, _by_item(inner, len(value)), strict=True)
        ]
        return tuple(items) if isinstance(value, tuple) else items
    if value is None and (cls := next(filter(is_record_type, members(annotation)), None)):
        return construct(cls, {}, inner)
    raise _unknown_step(inner[0], ())


def _by_first_step(overrides: list[Override]) -> dict[str, list[Override]]:
    groups = defaultdict(list)
    for override in overrides:
        groups[override.path[0]].append(override.deeper())
    return groups


def _by_item(overrides: list[Override], length: int) -> list[list[Override]]:
    """Groups the overrides by list item. An index selects one item, and any other key applies to all."""
    groups: dict[str, list[Override]] = {str(index): [] for index in range(length)}
    for override in overrides:
        step = override.path[0]
        if step in groups:
            groups[step].append(override.deeper())
        elif step.isdigit():
            raise InvalidInput(
                "unknown_key", f"There is no key {override.key}: the items go from 0 to {length - 1}."
            )
        else:
            for group in groups.values():
                group.append(override)
    return list(groups.values())


def _default(cls: type, name: str) -> Any:
    if not issubclass(cls, BaseModel) or cls.model_fields[name].is_required():
        return None
    return cls.model_fields[name].get_default(call_default_factory=True, validated_data={})


def _convert(override: Override, annotation: Any) -> Any:
    value = parse(override.text, annotation)
    try:
        return msgspec.convert(value, annotation, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise _bad_value([override], str(error)) from None
    except TypeError:  # msgspec cannot check some unions, such as that of an agent's policy.
        if str in members(annotation):
            return override.text
        raise _bad_value([override], "only the recipe can set this field") from None


def _unknown_step(override: Override, known: Iterable[str]) -> InvalidInput:
    keys = [".".join([*override.parent, name]) for name in known]
    if keys:
        detail = f". {alternatives(override.key, keys, most=30)}"
    else:
        detail = f": {'.'.join(override.parent)} has no keys inside it."
    return InvalidInput("unknown_key", f"There is no key {override.key}{detail}")


def _validation_error(error: ValidationError, overrides: list[Override]) -> InvalidInput:
    """Restates pydantic's first error in terms of the keys that the user typed."""
    problem = error.errors()[0]
    field = str(problem["loc"][0]) if problem["loc"] else None
    culprits = [override for override in overrides if override.path[0] == field]
    if problem["type"] == "missing" and not culprits:
        parent = overrides[0].parent if overrides else []
        key = ".".join([*parent, str(field)])
        return InvalidInput("missing_key", f"The key {key} has no default. Add {key}=VALUE.")
    reason = problem["msg"].removeprefix("Value error, ")
    choices = str(problem.get("ctx", {}).get("expected", "")).split("'")[1::2]
    if nearest := get_close_matches(str(problem["input"]), choices, n=1):
        reason += f". Did you mean {nearest[0]}?"
    return _bad_value(culprits or overrides, reason)


def _bad_value(overrides: list[Override], reason: str) -> InvalidInput:
    typed = " with ".join(map(str, overrides)) or "the recipe's config"
    full_stop = "" if reason.endswith((".", "?")) else "."
    return InvalidInput("bad_value", f"Cannot use {typed}: {reason}{full_stop}")
