"""Calls registered evaluators through an executor worker."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from bus import foundry
from bus.connection.store import Store
from contracts.errors import InternalBug, InvalidInput
from contracts.evaluators import Evaluator
from contracts.tools import OutsideTool
from hortus.optimize.foundry.temporary_runs import checked_timeout, temporary_spec
from hortus.runs.driver import Request
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server
from workers.executor.evaluate import Evaluate

_TIMEOUT_S = 3600
_MIN_IMPORT_TIMEOUT_S = 60.0


def tool_for(
    store: Store,
    evaluators: Iterable[Evaluator],
    timeout_s: float | None = None,
    *,
    allows_gaps: bool = False,
    keep_files: Sequence[str] = (),
) -> OutsideTool:
    """Returns the tool `evaluate`, which carries these evaluators and their sources into a run's spec.

    The tool takes `evaluator` (an id) and `x`. It returns `value`, and `gradient` if the function returns one.
    """
    timeout_s = checked_timeout(_TIMEOUT_S if timeout_s is None else timeout_s)
    by_id = {each.evaluator_id: each for each in evaluators}
    hashes = sorted({each.source_hash for each in by_id.values()})
    sources = {key: foundry.source(store, key) for key in hashes}
    import_timeout_s = max(timeout_s, _MIN_IMPORT_TIMEOUT_S)
    return Evaluate(by_id, sources, timeout_s, import_timeout_s, allows_gaps, tuple(keep_files))


def checked_point(x: Sequence[float]) -> list[float]:
    point = [float(number) for number in x]
    if not all(map(math.isfinite, point)):
        raise InvalidInput("invalid_point", f"A point has only finite numbers, unlike {point!r:.200}.")
    return point


def evaluate(
    server: Server,
    evaluator: Evaluator,
    x: Sequence[float],
    timeout_s: float | None,
    options: ResumeOptions,
    *,
    allows_gaps: bool = False,
) -> dict[str, Any]:
    """Evaluates one point in a temporary run. Returns the tool's result, or raises its failure."""
    point = checked_point(x)
    evaluator.require_length(len(point))
    request = Request("x", "evaluate", {"evaluator": evaluator.evaluator_id, "x": point})
    tool = tool_for(server.store, [evaluator], timeout_s, allows_gaps=allows_gaps)
    with server.temporary_run(temporary_spec(tool), ["executor"], options) as context:
        (result,) = context.call([request])
    if result.status != "ok":
        raise InternalBug(result.code or result.status, result.detail)
    outputs: dict[str, Any] = result.value
    return outputs
