"""Finds a function's dimension and outputs by calling it a few times."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from contracts.evaluators import Evaluator, Shape, StoredSource
from workers.usercode.subprocesses.parent import Child, EvaluatorFailed

FUNCTION_BUDGET_S = 5
FILE_BUDGET_S = 20

_USUAL_LENGTHS = range(2, 13)
_LONGEST = 10_000
# These include extreme values, so that an added element changes even a maximum, a minimum or a count.
_FURTHER_ELEMENTS = (0.9, 37.0, -37.0)
_ELSEWHERE = " (--at chooses the point)"

Result = dict[str, Any]


class Prober:
    """Probes the functions of one file. Time spent on importing it again after a crash counts too.

    at: the user's own point, if any. Then each function is called there, and nowhere else.
    """

    def __init__(
        self,
        source: StoredSource,
        child: Child,
        lengths: Sequence[int],
        timeout_s: float,
        at: Sequence[float],
    ) -> None:
        self._source, self._child, self._timeout_s, self._at = source, child, timeout_s, list(at)
        self._table_lengths = [length for length in lengths if 1 < length <= _LONGEST][:8]
        self._file_ends_at = time.monotonic() + FILE_BUDGET_S
        self._left_s = 0.0
        self._failures: list[EvaluatorFailed] = []

    def close(self) -> None:
        self._child.close()

    def probe(self, guess: Evaluator, *, first_length: int, is_known: bool) -> tuple[Evaluator, str | None]:
        """Returns the improved guess, and a warning or None. If the dimension is known, one call is enough."""
        if time.monotonic() > self._file_ends_at:
            return guess, f"It was not called, since the functions before it took over {FILE_BUDGET_S} s."
        self._left_s, self._failures = min(self._timeout_s, FUNCTION_BUDGET_S), []
        # 1 comes last, since NumPy broadcasts it against anything.
        lengths = (
            [first_length] if is_known else [max(first_length, 2), *self._table_lengths, *_USUAL_LENGTHS, 1]
        )
        try:
            if self._at:
                return self._probe_at(guess, is_known=is_known)
            for length in dict.fromkeys(n for n in lengths if n >= first_length):
                if result := self._try(guess, _point(length)):
                    guess = replace(guess, output=_shape_of(result))
                    return guess if is_known else self._measured(guess, length, result), None
            if not is_known and (result := self._try(replace(guess, arguments="scalars"), _point(1))):
                return _exactly(replace(guess, arguments="scalars", output=_shape_of(result)), 1), None
        except EvaluatorFailed as failure:
            if failure.code == "evaluator_timeout":
                return guess, "It is too slow to probe, so check its dimension."
            return guess, f"It failed when probed{'' if self._at else _ELSEWHERE}. {failure}"
        return guess, f"It failed when probed{_ELSEWHERE}. {self._failures[0]}"

    def _probe_at(self, guess: Evaluator, *, is_known: bool) -> tuple[Evaluator, str | None]:
        if not guess.accepts(len(self._at)):
            return guess, f"It was not called, since it does not take the {len(self._at)} numbers of --at."
        if not (result := self._try(guess, self._at)):
            return guess, f"It failed when probed. {self._failures[0]}"
        guess = replace(guess, output=_shape_of(result))
        return guess if is_known or guess.dimension else _exactly(guess, len(self._at)), None

    def _measured(self, guess: Evaluator, length: int, result: Result) -> Evaluator:
        """`length` works. Finds out whether longer points work too, and whether their extra elements matter."""
        point, any_length = _point(length), replace(guess, dimension=None, dimension_is_minimum=False)
        if not (longer := self._try(guess, [*point, _FURTHER_ELEMENTS[0]])):
            return any_length if self._try(guess, _point(2 * length)) else _exactly(guess, length)
        if longer["value"] != result["value"] or not all(
            self._gives(result, guess, [*point, element]) for element in _FURTHER_ELEMENTS[1:]
        ):
            return any_length
        while length > 1 and self._gives(result, guess, point[: length - 1]):
            length -= 1
        return replace(guess, dimension=length, dimension_is_minimum=True)

    def _gives(self, result: Result, guess: Evaluator, x: list[float]) -> bool:
        other = self._try(guess, x)
        return other is not None and other["value"] == result["value"]

    def _try(self, guess: Evaluator, x: list[float]) -> Result | None:
        """Returns None if the function raised an exception. A crash or a timeout is raised, and ends the probing."""
        if not self._child.is_alive:
            self._child = Child(self._source, import_timeout_s=self._timeout_s, quiet=True)
        began = time.monotonic()
        try:
            left_s = max(self._left_s, 0.01)
            return self._child.call(guess.function, guess.arguments, x, left_s, allows_gaps=True)
        except EvaluatorFailed as failure:
            if failure.code != "evaluator_raised":
                raise
            self._failures.append(failure)
            return None
        finally:
            self._left_s -= time.monotonic() - began


def _point(length: int) -> list[float]:
    """Returns distinct values between 0 and 1, which suit most roots, logarithms and quotients."""
    return [round(0.5 + 0.4 / (place + 1), 6) for place in range(length)]


def _exactly(guess: Evaluator, length: int) -> Evaluator:
    return replace(guess, dimension=length, dimension_is_minimum=False)


def _shape_of(result: Result) -> Shape:
    value = result["value"]
    if isinstance(value, dict):
        return Shape("dict", len(value), tuple(value))
    return Shape("list", len(value)) if isinstance(value, list) else Shape("scalar")
