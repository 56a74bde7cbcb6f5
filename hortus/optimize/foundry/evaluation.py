"""Calling registered evaluators, through an executor."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from bus import foundry
from bus.connection.store import Store
from contracts.errors import InternalBug, InvalidInput
from contracts.evaluators import Evaluator
from contracts.tools import OutsideTool
from hortus.optimize.foundry.temporary_runs import checked_timeout, temporary_run
from hortus.runs.driver import Request
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server
from workers.executor.evaluate import Evaluate

_TIMEOUT_S = 3600
_LEAST_IMPORT_TIMEOUT_S = 60


def tool_for(store: Store, evaluators: Iterable[Evaluator], timeout_s: float | None = None) -> OutsideTool:
    """The tool `evaluate`, which carries these versions and their sources into a run's spec.

    It takes `evaluator`, an id, and `x`. It gives `value`, and `gradient` if the function does.
    """
    timeout_s = checked_timeout(_TIMEOUT_S if timeout_s is None else timeout_s)
    by_id = {each.evaluator_id: each for each in evaluators}
    sources = {
        key: foundry.source(store, key) for key in sorted({each.source_hash for each in by_id.values()})
    }
    return Evaluate(
        by_id, sources, timeout_s, import_timeout_s=max(timeout_s, float(_LEAST_IMPORT_TIMEOUT_S))
    )


def evaluate(
    server: Server,
    evaluator: Evaluator,
    x: Sequence[float],
    *,
    timeout_s: float | None = None,
    options: ResumeOptions | None = None,
) -> dict[str, Any]:
    """One evaluation, which is not kept. It gives what the tool does, or raises its failure."""
    point = [float(number) for number in x]
    if not all(map(math.isfinite, point)):
        raise InvalidInput("invalid_point", f"A point has only finite numbers, unlike {point!r:.200}.")
    evaluator.require_length(len(point))
    with temporary_run(
        server, "executor", options, [tool_for(server.store, [evaluator], timeout_s)]
    ) as session:
        (result,) = session.call(
            [Request("x", "evaluate", {"evaluator": evaluator.evaluator_id, "x": point})]
        )
    if result.status != "ok":
        raise InternalBug(result.code or result.status, result.detail)
    outputs: dict[str, Any] = result.value
    return outputs
