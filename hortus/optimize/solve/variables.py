"""Named variables, and how their values map to the numbers of a point."""

from math import exp, floor, log
from typing import Any

from contracts.encoding import Strict

Value = bool | int | float | str


class Variable(Strict, frozen=True, omit_defaults=True):
    """A point holds a variable's value, or for choices that are not all numbers the place of the choice."""

    name: str
    integer: bool = False
    log: bool = False
    choices: tuple[Value, ...] = ()

    @property
    def is_discrete(self) -> bool:
        return self.integer or bool(self.choices)

    @property
    def is_categorical(self) -> bool:
        """Whether its choices have no order, as they are not all numbers."""
        return any(isinstance(choice, str | bool) for choice in self.choices)

    @property
    def levels(self) -> list[float]:
        """The numbers that stand for its choices, in ascending order."""
        return sorted(map(float, range(len(self.choices)) if self.is_categorical else self.choices))

    def value(self, number: float) -> Value:
        """Returns what a number of a point means."""
        if self.is_categorical:
            return self.choices[round(number)]
        if self.choices:
            return next(choice for choice in self.choices if choice == number)
        return round(number) if self.integer else number

    def number(self, value: Any) -> float | None:
        """Returns the number that stands for a value, or None if the variable cannot take it. Bounds are ignored."""
        if self.is_categorical:
            return float(self.choices.index(value)) if value in self.choices else None
        if isinstance(value, str) or (self.choices and value not in self.choices):
            return None
        return None if self.integer and value != round(value) else float(value) + 0.0

    def choice_called(self, text: str) -> Value:
        """Returns the choice that is written so, or else the text. Case counts only if it tells two choices apart."""
        loose = (choice for choice in self.choices if str(choice).casefold() == text.casefold())
        return next((choice for choice in self.choices if str(choice) == text), next(loose, text))

    def at_fraction(self, fraction: float, low: float, high: float) -> float:
        """Returns the number that lies this far through its range. Each discrete value has an equal share."""
        if self.choices:
            return self.levels[min(floor(fraction * len(self.choices)), len(self.choices) - 1)]
        top = high + 1 if self.integer else high
        if self.log:
            number = exp(log(low) * (1 - fraction) + log(top) * fraction)
        else:
            number = low * (1 - fraction) + top * fraction
        return float(min(max(floor(number) if self.integer else number, low), high))
