"""The tool `evaluate`: a pinned evaluator at one point, in a warm child process."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import msgspec

from contracts.encoding import Strict
from contracts.errors import InvalidInput, Rejected, alternatives
from contracts.evaluators import Evaluator, StoredSource
from contracts.messages import ToolSchema
from contracts.schemas import checked_arguments, schema_of
from contracts.tools import Terms, ToolContext
from workers.usercode.subprocesses.parent import START_TIMEOUT_S, Child


class _Arguments(Strict, frozen=True):
    evaluator: str
    x: list[float]


_ARGUMENTS = msgspec.json.Decoder(_Arguments)


class Evaluate(Strict, frozen=True, dict=True):
    """`evaluators` is by id, and `sources` by hash. `timeout_s` is for one call of a function."""

    evaluators: dict[str, Evaluator]
    sources: dict[str, StoredSource]
    timeout_s: float
    import_timeout_s: float

    @property
    def terms(self) -> Terms:
        # A child keeps its own deadlines, so that a hang is a failed result and is not tried again.
        return Terms("pure", 2 * START_TIMEOUT_S + self.import_timeout_s + self.timeout_s)

    @property
    def schema(self) -> ToolSchema:
        return schema_of("evaluate", "Evaluate a registered function at the point x.", _Arguments)

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        asked = checked_arguments(arguments, _ARGUMENTS)
        if (evaluator := self.evaluators.get(asked.evaluator)) is None:
            choices = alternatives(asked.evaluator, self.evaluators)
            raise Rejected("unknown_evaluator", f"There is no evaluator {asked.evaluator}. {choices}")
        try:
            evaluator.require_length(len(asked.x))
        except InvalidInput as error:
            raise Rejected(error.code, error.message) from None
        return partial(self._evaluate, evaluator, asked.x, self._idle[evaluator.source_hash])

    @cached_property
    def _idle(self) -> dict[str, deque[Child]]:
        return {source_hash: deque() for source_hash in self.sources}

    def _evaluate(self, evaluator: Evaluator, x: list[float], idle: deque[Child]) -> dict[str, Any]:
        child = _living(idle) or Child(
            self.sources[evaluator.source_hash], import_timeout_s=self.import_timeout_s
        )
        try:
            return child.call(evaluator.function, evaluator.arguments, x, self.timeout_s)
        finally:
            idle.append(child)


def _living(idle: deque[Child]) -> Child | None:
    with suppress(IndexError):  # Other threads take from it too, so it cannot be asked whether it is empty.
        while not (child := idle.pop()).is_alive:
            child.close()
        return child
    return None
