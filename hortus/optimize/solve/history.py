"""Reads a solve's evaluations from its records."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bus.connection.store import Store
from bus.storage import evidence
from contracts.encoding import encode
from contracts.records import Returned
from hortus.optimize.solve.formulation import Call, Result, X

EVALUATE, REUSE = "evaluate", "reuse"


class Evaluation(NamedTuple):
    """One recorded call. `generation` is how many times the user had asked to retry failed points by then."""

    request_id: str
    key: str
    generation: int
    call: Call
    result: Result
    is_reused: bool
    duration_ms: float


def in_generation(key: str, generation: int) -> str:
    return f"{key}.{generation}" if generation else key


def evaluation_of(record: Returned) -> Evaluation:
    is_reused = record.call.action == REUSE
    asked = record.value if is_reused else record.call.arguments
    result = Result(failure=record.detail or record.code or record.status)
    if record.status == "ok":
        result = Result(record.value["value"], record.value.get("gradient"))
    request_id = record.turn.request_id
    key, _, generation = request_id.partition("-")[2].partition(".")
    call = Call(asked["evaluator"], tuple(asked["x"]))
    return Evaluation(request_id, key, int(generation or 0), call, result, is_reused, record.duration_ms)


def evaluations(store: Store, uid: str) -> Iterator[Evaluation]:
    """Yields the evaluations in the order in which they were recorded."""
    for record in evidence.scan(store, uid):
        if isinstance(record, Returned) and record.call.action in (EVALUATE, REUSE):
            yield evaluation_of(record)


def results_by_key(store: Store, uid: str) -> dict[str, Evaluation]:
    """Returns one evaluation for each key: its success, or else its latest failure."""
    found: dict[str, Evaluation] = {}
    for each in evaluations(store, uid):
        if each.key not in found or found[each.key].result.failure:
            found[each.key] = each
    return found


def point_rows(store: Store, uid: str) -> Iterator[tuple[Any, ...]]:
    """Yields a row of the `points` table for each evaluation. Evaluations at the same x share a point number."""
    numbers: dict[X, int] = {}
    for each in evaluations(store, uid):
        (evaluator, x), (value, gradient, failure) = each.call, each.result
        is_number = isinstance(value, int | float)
        yield (
            *(each.request_id, numbers.setdefault(x, len(numbers) + 1), evaluator, _json_cell(x)),
            "failed" if failure else "reused" if each.is_reused else "ok",
            *((float(value), None) if is_number else (None, _json_cell(value))),
            *(_json_cell(gradient), failure, each.generation, each.duration_ms),
        )


def _json_cell(value: object) -> str | None:
    return None if value is None else encode(value).decode()
