"""The registry of conversions between config types, which keeps the configs independent of each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hortus.recipes.annotations import is_instance, is_subtype, type_name
from hortus.recipes.configs import EnvConfig, SimulationConfig

Converter = Callable[[Any, str], Any]


@dataclass(frozen=True)
class Conversion:
    source: Any
    target: Any
    converter: Converter
    name: str


class ConversionRegistry:
    """Conversions of one step each. They are never chained."""

    def __init__(self) -> None:
        self._conversions: list[Conversion] = []

    def register(self, source: Any, target: Any, converter: Converter, name: str = "") -> None:
        """Let a `source` stand in for a `target`. `converter` gets the value and the recipe's name."""
        route = f"{type_name(source)} -> {type_name(target)}"
        for known in self._conversions:
            if _same(known.source, source) and _same(known.target, target):
                raise ValueError(f"{route} is already registered, as {known.name!r}. Keep one of the two.")
        self._conversions.append(Conversion(source, target, converter, name or route))

    def convert(self, value: Any, target: Any, context: str = "") -> Any:
        """Converts `value` to `target`, unless it already is one. Raises TypeError if no conversion applies."""
        if is_instance(value, target):
            return value
        possible = [known for known in self._conversions if is_instance(value, known.source)]
        suitable = [known for known in possible if is_subtype(known.target, target)]
        if not suitable:
            others = ", ".join(type_name(known.target) for known in possible) or "nothing"
            raise TypeError(
                f"Cannot convert {type(value).__name__} to {type_name(target)}. It converts to {others}."
            )
        # A conversion written for a subclass beats the one that it inherits.
        conversion = next((known for known in suitable if known.source is type(value)), suitable[0])
        converted = conversion.converter(value, context)
        if not is_instance(converted, conversion.target):
            raise TypeError(
                f"The conversion {conversion.name!r} returned {type(converted).__name__}, "
                f"not {type_name(conversion.target)}."
            )
        return converted

    def find_conversions_to(self, target: Any) -> list[Any]:
        """Returns the types that can be converted to `target`."""
        return [known.source for known in self._conversions if is_subtype(known.target, target)]


def _same(one: Any, other: Any) -> bool:
    return is_subtype(one, other) and is_subtype(other, one)


def _simulation_of(env: EnvConfig, recipe: str) -> SimulationConfig:
    return SimulationConfig(name=recipe or "garden", env=env)


REGISTRY = ConversionRegistry()
REGISTRY.register(EnvConfig, SimulationConfig, _simulation_of)
