"""The evaluations of a solve, as its records have them."""

import struct
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from bus.connection.store import Store
from bus.storage import evidence
from contracts.encoding import encode
from contracts.records import Returned
from hortus.optimize.solve.formulation import Call, Result, X

EVALUATE, REUSE = "evaluate", "reuse"


class Evaluation(NamedTuple):
    """`generation` counts the times that a person had asked for failed points to be retried."""

    request_id: str
    key: str
    generation: int
    call: Call
    result: Result
    is_reused: bool
    duration_ms: float


def point_key(fingerprint: str, x: X) -> str:
    """The same for the same code at the same bits, whichever run asks, in whatever order."""
    return "p" + sha256(fingerprint.encode() + struct.pack(f"<{len(x)}d", *x)).hexdigest()[:24]


def in_generation(key: str, generation: int) -> str:
    return f"{key}.{generation}" if generation else key


def as_note(evaluation: Evaluation) -> dict[str, Any]:
    """What another solve logs when it reuses this, so that it does not depend on the first one's staying."""
    return evaluation.call._asdict() | evaluation.result._asdict() | {"from": evaluation.request_id}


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
    """In the order in which they came."""
    for record in evidence.scan(store, uid):
        if isinstance(record, Returned) and record.call.action in (EVALUATE, REUSE):
            yield evaluation_of(record)


def standing(store: Store, uid: str) -> dict[str, Evaluation]:
    """The evaluation that counts for each key: its success, or else its latest failure."""
    found: dict[str, Evaluation] = {}
    for each in evaluations(store, uid):
        if each.key not in found or found[each.key].result.failure:
            found[each.key] = each
    return found


def point_rows(store: Store, uid: str) -> Iterator[tuple[Any, ...]]:
    """A row for each evaluation. Those at one x share the number of their point."""

    numbers: dict[tuple[float, ...], int] = {}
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
