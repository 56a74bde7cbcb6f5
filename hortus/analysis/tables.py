"""Flat rows with fixed columns. Each table is read a page at a time, and also in mid-run."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

from bus.connection.store import Store
from bus.storage import evidence, log
from bus.storage.headers import Header
from bus.storage.shared_texts import TextReader
from bus.storage.specs import read_spec
from contracts import ids
from contracts.encoding import encode
from contracts.errors import InvalidInput, alternatives
from contracts.messages import Decision
from contracts.records import Answered, Attempted, Decided, Embedded, Observed, Record
from contracts.stored_spec import CodeRef, StoredSpec
from hortus.analysis.steps import is_own_try, steps_of
from hortus.runs.consent import built_in_driver
from hortus.runs.driver import Table
from hortus.runs.handle import Handle

Name = Literal["events", "decisions", "steps", "metrics", "points", "front"]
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
    "steps": {
        "request_id": _TEXT,
        "tick": _WHOLE,
        "actor_id": _TEXT,
        "number": _WHOLE,
        "name": _TEXT,
        "kind": _TEXT,
        "model": _TEXT,
        "input": _TEXT,
        "output": _TEXT,
        "reasoning": _TEXT,
        "outcome": _TEXT,
        "code": _TEXT,
        "attempts": _WHOLE,
        "is_used": "bool",
        "duration_ms": _REAL,
        "tokens_in": _WHOLE,
        "tokens_out": _WHOLE,
        "cost_usd": _REAL,
        "cached_from": _TEXT,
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
    "front": {"point": _WHOLE, "x": _TEXT},
}


def columns(name: str) -> dict[str, str]:
    """Each fixed column's pandas type. Nested values are JSON text."""
    if name not in _COLUMNS:
        raise InvalidInput("unknown_table", f"There is no table {name}. {alternatives(name, _COLUMNS)}")
    return _COLUMNS[name]


def read(handle: Handle, name: Name) -> Table:
    """The table with all its columns. A solve adds some for its variables and its outputs."""
    fixed = columns(name)
    if name not in ("points", "front"):
        return Table(fixed, _rows(handle, name))
    driver = built_in_driver(handle.spec())
    return driver.table(handle, name, fixed) if driver else Table(fixed, ())


def _rows(handle: Handle, name: Name) -> Iterator[Row]:
    store, run = handle.store, handle.header()
    if name == "events":
        yield from _event_rows(store, run)
    elif name == "decisions":
        yield from _decision_rows(store, run)
    elif name == "steps":
        yield from _step_rows(store, run)
    elif handle.carried_metrics is not None:
        yield from handle.carried_metrics
    else:
        yield from handle.reader().metrics()


def records(handle: Handle, name: Name) -> Iterator[dict[str, Any]]:
    """The rows, with their columns' names."""
    return read(handle, name).records()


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
    for records, labels in turns(store, run):
        if not (decided := next((it for it in records if isinstance(it, Decided)), None)):
            continue
        turn, decision, last = decided.turn, decided.decision, records[-1]
        tries = list(filter(is_own_try, records))
        paid = [it.exchange for it in records if isinstance(it, Attempted | Decided) and it.exchange]
        yield (
            *(turn.request_id, turn.tick, turn.actor_id, *labels),
            *(_decision_cells(decision) if decision else [None] * 4),
            *(last.outcome if isinstance(last, Answered) else ("pending", None)),
            len(tries),
            round(sum(each.duration_ms for each in tries), 3),
            sum(each.tokens_in for each in paid),
            sum(each.tokens_out for each in paid),
            sum((each.cost_usd for each in paid), 0.0),
        )


def _step_rows(store: Store, run: Header) -> Iterator[Row]:
    texts = TextReader(store, run.uid)
    for records, (policy, _) in turns(store, run):
        turn = records[0].turn
        for number, step in enumerate(steps_of(records, texts, policy), 1):
            is_text = step.output is None or isinstance(step.output, str)
            yield (
                *(turn.request_id, turn.tick, turn.actor_id, number, step.name, step.kind, step.model),
                encode(step.input).decode(),
                step.output if is_text else encode(step.output).decode(),
                *(step.reasoning, step.outcome, step.code, len(step.attempts), step.is_used),
                *(step.duration_ms, step.tokens_in, step.tokens_out, step.cost_usd, step.cached_from),
            )


def turns(store: Store, run: Header) -> Iterator[tuple[list[Record], Row]]:
    """Each turn's records and labels, in the order in which they were applied. Then come those not applied yet."""
    under_way: dict[str, tuple[list[Record], Row]] = {}
    # A fork's kept ticks were decided by its parent's policies.
    labels = cache(lambda generation: _labels(read_spec(store, run.uid, generation)))
    for record in evidence.scan(store, run.uid):
        request_id = ids.turn_of(record.turn.request_id)
        if isinstance(record, Observed):
            under_way[request_id] = [], labels(record.generation)[record.turn.actor_id]
        elif request_id in under_way and not isinstance(record, Embedded):
            under_way[request_id][0].append(record)
            if isinstance(record, Answered):
                yield under_way.pop(request_id)
    yield from (turn for turn in under_way.values() if turn[0])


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
