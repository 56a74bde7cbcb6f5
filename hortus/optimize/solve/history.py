"""Reads a solve's evaluations from its records."""

from collections.abc import Iterator
from typing import NamedTuple

from bus.connection.store import Store
from bus.storage import evidence
from contracts.records import Returned
from hortus.optimize.solve.formulation import Call, Formulation, Result

EVALUATE, REUSE = "evaluate", "reuse"
SHARE = "share"
"""The action of a result that is copied from another point, at which the function got the same arguments."""


class Evaluation(NamedTuple):
    """One recorded call. `generation` is how many times the user had asked to retry failed points by then.

    files: the folder with the files that were kept of it.
    row: the place in a file that its numbers were read from, if no function gave them.
    """

    request_id: str
    key: str
    generation: int
    call: Call
    result: Result
    is_reused: bool
    duration_ms: float
    files: str | None
    row: str | None


def in_generation(key: str, generation: int) -> str:
    return f"{key}.{generation}" if generation else key


def row_of(origin: str) -> str | None:
    """Returns the origin of a reused evaluation if it is a place in a file, and None if it is a request_id."""
    return origin if ", line " in origin else None


def evaluation_of(record: Returned, problem: Formulation) -> Evaluation:
    is_reused = record.call.action == REUSE
    asked = record.call.arguments if record.call.action == EVALUATE else record.value
    result = Result(failure=record.detail or record.code or record.status)
    if record.status == "ok":
        result = problem.judged(
            asked["evaluator"], Result(record.value["value"], record.value.get("gradient"))
        )
    request_id = record.turn.request_id
    key, _, generation = request_id.partition("-")[2].partition(".")
    call = Call(asked["evaluator"], tuple(asked["x"]))
    details = is_reused, record.duration_ms, asked.get("keep_in"), row_of(asked.get("from", ""))
    return Evaluation(request_id, key, int(generation or 0), call, result, *details)


def evaluations(store: Store, uid: str, problem: Formulation) -> Iterator[Evaluation]:
    """Yields the evaluations in the order in which they were recorded."""
    for record in evidence.scan(store, uid):
        if isinstance(record, Returned) and record.call.action in (EVALUATE, REUSE, SHARE):
            yield evaluation_of(record, problem)


def results_by_key(store: Store, uid: str, problem: Formulation) -> dict[str, Evaluation]:
    """Returns one evaluation for each key: its success, or else its latest failure."""
    found: dict[str, Evaluation] = {}
    for each in evaluations(store, uid, problem):
        if each.key not in found or found[each.key].result.failure:
            found[each.key] = each
    return found
