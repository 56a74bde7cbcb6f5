"""Flat rows with fixed columns. Each table is read a page at a time, and also in mid-run."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts import ids
from contracts.encoding import encode
from contracts.errors import InvalidInput, alternatives
from contracts.messages import Decision, ToolResult
from contracts.records import Answered, Attempted, Decided, Observed
from contracts.stored_spec import CodeRef, StoredSpec
from hortus.runs.consent import built_in_driver
from hortus.runs.handle import Handle
from workers.replay import ticks

Name = Literal["events", "decisions", "metrics", "points"]
Row = tuple[Any, ...]

_TEXT, _WHOLE, _REAL = "string", "int64", "float64"
_COLUMNS = {
    "events": {
        "event_id": _TEXT,
        "request_id": _TEXT,
        "tick": _WHOLE,
        "actor_id": _TEXT,
        "kind": _TEXT,
        "world_revision": _WHOLE,
        "payload": _TEXT,
    },
    "decisions": {
        "request_id": _TEXT,
        "tick": _WHOLE,
        "actor_id": _TEXT,
        "policy": _TEXT,
        "tags": _TEXT,
        "goal": _TEXT,
        "action": _TEXT,
        "arguments": _TEXT,
        "reason": _TEXT,
        "status": _TEXT,
        "code": _TEXT,
        "attempts": _WHOLE,
        "duration_ms": _REAL,
        "tokens_in": _WHOLE,
        "tokens_out": _WHOLE,
        "cost_usd": _REAL,
    },
    "metrics": {"tick": _WHOLE, "name": _TEXT, "value": _REAL},
    "points": {
        "request_id": _TEXT,
        "point": _WHOLE,
        "evaluator": _TEXT,
        "x": _TEXT,
        "status": _TEXT,
        "value": _REAL,
        "outputs": _TEXT,
        "gradient": _TEXT,
        "failure": _TEXT,
        "generation": _WHOLE,
        "duration_ms": _REAL,
    },
}


def columns(name: str) -> dict[str, str]:
    """Each column's pandas type. Nested values are JSON text."""
    if name not in _COLUMNS:
        raise InvalidInput("unknown_table", f"There is no table {name}. {alternatives(name, _COLUMNS)}")
    return _COLUMNS[name]


def rows(handle: Handle, name: Name) -> Iterator[Row]:
    store, run = handle.store, handle.header()
    if name == "events":
        yield from _event_rows(store, run)
    elif name == "decisions":
        yield from _decision_rows(store, run)
    elif name == "points":
        driver = built_in_driver(handle.spec())
        yield from driver.points(handle) if driver else ()
    else:
        with (reader := handle.reader()).user_errors("The metrics cannot be worked out."):
            projection = reader.beginning()
            for tick, _ in enumerate(ticks(store, projection, run.length)):
                yield from ((tick, *metric) for metric in projection.metrics().items())
            reader.checked(projection)


def records(handle: Handle, name: Name) -> Iterator[dict[str, Any]]:
    """The rows, with their columns' names."""
    names = columns(name)
    return (dict(zip(names, row, strict=True)) for row in rows(handle, name))


def _event_rows(store: Store, run: Header) -> Iterator[Row]:
    for length, event in log.events(store, run.uid, after=0, until=run.length):
        event_id, payload = ids.event_id(run.uid, length), bytes(event.payload).decode()
        yield (
            event_id,
            event.request_id,
            event.tick,
            event.actor_id,
            event.kind,
            event.world_revision,
            payload,
        )


def _decision_rows(store: Store, run: Header) -> Iterator[Row]:
    """In the order in which they were applied, then those that are decided and not applied yet."""
    decided: dict[str, Decided] = {}
    attempts: dict[str, list[Attempted]] = {}
    generations: dict[str, int] = {}  # A fork's kept ticks were decided by its parent's policies.
    labels = cache(lambda generation: _labels(read_spec(store, run.uid, generation)))

    def row(record: Decided, result: ToolResult | None) -> Row:
        turn, decision = record.turn, record.decision
        tries = [*attempts.pop(turn.request_id, []), *([record] if decision else [])]
        paid = [each.exchange for each in tries if isinstance(each, Attempted | Decided) and each.exchange]
        return (
            *(turn.request_id, turn.tick, turn.actor_id),
            *labels(generations.pop(turn.request_id, run.generation))[turn.actor_id],
            *(_decision_cells(decision) if decision else [None] * 4),
            *((result.status, result.code) if result else ("pending", None)),
            len(tries),
            round(sum(each.duration_ms for each in tries), 3),
            sum(each.tokens_in for each in paid),
            sum(each.tokens_out for each in paid),
            sum((each.cost_usd for each in paid), 0.0),
        )

    for record in evidence.scan(store, run.uid):
        request_id = record.turn.request_id
        if isinstance(record, Observed):
            generations[request_id] = record.generation
        elif isinstance(record, Attempted) and record.queue == "model":
            attempts.setdefault(request_id, []).append(record)
        elif isinstance(record, Decided):
            decided[request_id] = record
        elif isinstance(record, Answered) and request_id in decided:
            yield row(decided.pop(request_id), record.result)
    yield from (row(record, None) for record in decided.values())


def _labels(spec: StoredSpec) -> dict[str, Row]:
    """Each agent's policy and tags."""
    labels = [
        (policy_label(spec.policies[each.policy]), encode(each.tags).decode()) for each in spec.profiles
    ]
    return {actor_id: labels[profile] for actor_id, profile in spec.agents.items()}


def policy_label(policy: CodeRef) -> str:
    """A language model goes by the model's name, a checkpoint by its URI, and any other by its class's name."""
    fields = policy.config if isinstance(policy.config, dict) else {}
    return next(
        each for each in (fields.get("uri"), fields.get("model"), policy.name) if isinstance(each, str)
    )


def _decision_cells(decision: Decision) -> Row:
    return decision.goal, decision.action, encode(decision.arguments).decode(), decision.reason
