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
from workers.executor.call_groups import CallGroups
from workers.usercode.subprocesses.parent import START_TIMEOUT_S, Child, Keep

_LONGEST_S = 1e9


class _Arguments(Strict, frozen=True):
    """`named` takes the place of `x`, for a function that gets its variables by name.

    keep_in: the folder for the files that are kept.
    in_turn: the call was sent together with others, and must not run at the same time as they do.
    """

    evaluator: str
    x: list[float]
    named: dict[str, Any] | None = None
    keep_in: str | None = None
    in_turn: bool = False


_ARGUMENTS = msgspec.json.Decoder(_Arguments)


class Evaluate(Strict, frozen=True, dict=True):
    """`evaluators` is by id, and `sources` by hash. `timeout_s` is for one call of a function.

    allows_gaps: of several outputs, one that is no finite number becomes null, and does not fail the call.
    keep_files: patterns for the files of a call that are kept.
    """

    evaluators: dict[str, Evaluator]
    sources: dict[str, StoredSource]
    timeout_s: float
    import_timeout_s: float
    allows_gaps: bool = False
    keep_files: tuple[str, ...] = ()

    @property
    def terms(self) -> Terms:
        # A child keeps its own deadlines, so that a hang is a failed result and is not tried again.
        longest_call_s = 2 * START_TIMEOUT_S + self.import_timeout_s + self.timeout_s
        # A call may have to wait for its turn behind each other function of its point.
        return Terms("pure", min(len(self.evaluators) * longest_call_s, _LONGEST_S))

    @property
    def schema(self) -> ToolSchema:
        return schema_of("evaluate", "Evaluate a registered function at the point x.", _Arguments)

    def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Callable[[], Any]:
        asked = checked_arguments(arguments, _ARGUMENTS)
        if (evaluator := self.evaluators.get(asked.evaluator)) is None:
            choices = alternatives(asked.evaluator, self.evaluators)
            raise Rejected("unknown_evaluator", f"There is no evaluator {asked.evaluator}. {choices}")
        try:
            if asked.named is None:
                evaluator.require_length(len(asked.x))
        except InvalidInput as error:
            raise Rejected(error.code, error.message) from None
        call = partial(self._evaluate, evaluator, asked, self._idle[evaluator.source_hash])
        return partial(self._groups.call, call) if asked.in_turn else call

    @cached_property
    def _groups(self) -> CallGroups:
        return CallGroups()

    @cached_property
    def _idle(self) -> dict[str, deque[Child]]:
        return {source_hash: deque() for source_hash in self.sources}

    def _evaluate(self, evaluator: Evaluator, asked: _Arguments, idle: deque[Child]) -> dict[str, Any]:
        keep = Keep(self.keep_files, asked.keep_in) if asked.keep_in else None
        child = _living(idle) or Child(
            self.sources[evaluator.source_hash], import_timeout_s=self.import_timeout_s
        )
        try:
            call = evaluator.function, evaluator.arguments, asked.named or asked.x, self.timeout_s
            return child.call(*call, allows_gaps=self.allows_gaps, keep=keep)
        finally:
            idle.append(child)


def _living(idle: deque[Child]) -> Child | None:
    with suppress(IndexError):  # Other threads take from it too, so it cannot be asked whether it is empty.
        while not (child := idle.pop()).is_alive:
            child.close()
        return child
    return None
