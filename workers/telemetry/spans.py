"""Builds spans from committed records, following the GenAI conventions. Spans contain no text from agents.

A record is committed once, so exactly one worker reports each span, and messages carry no trace context.
The executor reports the root span, since a request ends with the executor's answer.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from bus.connection.store import Store
from bus.storage import evidence
from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts import ids
from contracts.errors import HortusError
from contracts.records import (
    Answered,
    Attempted,
    Called,
    Decided,
    Embedded,
    Exchange,
    Observed,
    Record,
    Returned,
    record_key,
)
from contracts.steps import Step
from contracts.stored_spec import StoredSpec

Attributes = dict[str, str | int | float]

# LiteLLM's names for the providers that the conventions name otherwise.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


class Span(NamedTuple):
    """One span. `key` is its record's key, or the request_id for the root. Times are in seconds since 1970."""

    request_id: str
    key: str
    name: str
    start: float
    end: float
    attributes: Attributes


class SpanBuilder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._spec = lru_cache(maxsize=32)(partial(read_spec, store))

    def spans(self, run: Header, records: Sequence[Record]) -> Iterator[Span]:
        if not records:
            return
        with suppress(HortusError):  # The run was removed just now, and its spans go with it.
            spec = self._spec(run.uid, run.generation)
            earlier = evidence.find(self._store, run.uid, _earlier_keys(records))
            for record in (each for each in records if not isinstance(each, Embedded)):
                called = earlier.get(record_key(Called, record.turn.request_id))
                yield _stage(run, spec, record, called if isinstance(called, Called) else None)
                if isinstance(record, Answered):
                    yield _root(run, record, earlier)


def _earlier_keys(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        if isinstance(record, Answered):
            yield record_key(Observed, record.turn.request_id)
        if isinstance(record, Answered) or (isinstance(record, Attempted) and record.queue != "model"):
            yield record_key(Called, record.turn.request_id)


def _root(run: Header, answered: Answered, earlier: Mapping[str, Record]) -> Span:
    request_id, actor_id = answered.turn.request_id, answered.turn.actor_id
    observed, called = (earlier.get(record_key(stage, request_id)) for stage in (Observed, Called))
    name, attributes = run.driver or "input", _basics(run, answered)
    if observed:
        name = f"invoke_agent {actor_id}"
        attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": actor_id}
    return Span(request_id, request_id, name, _start(observed or called or answered), answered.at, attributes)


def _stage(run: Header, spec: StoredSpec, record: Record, called: Called | None) -> Span:
    attributes = _basics(run, record)
    match record:
        case Attempted(step=Step() as step):
            attributes |= _step(step, record.exchange)
        case Attempted(queue="model") | Decided() if record.outcome[0] != "passed":
            attributes |= _model_call(spec, record.turn.actor_id, record.exchange)
        case Returned():
            attributes |= _tool_call(spec, record)
        case Attempted() if called and record.code:  # Other attempts record an intent or a person's answer.
            attributes |= _tool_call(spec, called)
        case Answered() if called and called.route == "world":
            attributes |= _tool_call(spec, called)
    subject = attributes.get("gen_ai.request.model") or attributes.get("gen_ai.tool.name")
    name = f"{attributes['gen_ai.operation.name']} {subject}" if subject else record.operation
    if isinstance(record, Attempted) and record.step and not subject:
        name = f"step {record.step.kind}"
    return Span(ids.turn_of(record.turn.request_id), record.key, name, _start(record), record.at, attributes)


def _basics(run: Header, record: Record) -> Attributes:
    outcome, code = record.outcome
    attributes: Attributes = {
        "hortus.run": run.name,
        "hortus.request_id": ids.turn_of(record.turn.request_id),
        "hortus.agent": record.turn.actor_id,
        "hortus.tick": record.turn.tick,
        "hortus.outcome": outcome,
    }
    if code:
        attributes["hortus.error_code"] = code
    if code and outcome != "rejected":  # A rejection is normal, not an error.
        attributes["error.type"] = code
    return attributes


def _model_call(spec: StoredSpec, actor_id: str, exchange: Exchange | None) -> Attributes:
    """Returns the attributes of a model call, or none if the policy is a program."""
    policy = spec.policies[spec.profile(actor_id).policy]
    named = policy.config.get("model") if isinstance(policy.config, dict) else None
    provider, slash, model = named.partition("/") if isinstance(named, str) else ("", "", "")
    if not (slash or exchange):
        return {}
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider) if slash else policy.name,
        "gen_ai.request.model": model or provider or policy.name,
    }
    return attributes | _usage(exchange)


def _step(step: Step, exchange: Exchange | None) -> Attributes:
    attributes: Attributes = {"hortus.step.kind": step.kind, "hortus.step.name": step.name or step.kind}
    if not step.model:
        return attributes
    scheme, _, model = step.model.rpartition("://")
    if scheme == "litellm":
        scheme, _, model = model.partition("/")
    elif step.kind == "http":
        scheme = "anthropic" if step.name.partition("?")[0].endswith("/messages") else "openai"
    is_embedding = step.kind == "embed" or (step.kind == "http" and "/embeddings" in step.name)
    attributes |= {
        "gen_ai.operation.name": "embeddings" if is_embedding else "chat",
        "gen_ai.provider.name": _PROVIDERS.get(scheme, scheme),
        "gen_ai.request.model": model,
    }
    return attributes | _usage(exchange)


def _usage(exchange: Exchange | None) -> Attributes:
    if exchange is None:
        return {}
    return {
        "gen_ai.usage.input_tokens": exchange.tokens_in,
        "gen_ai.usage.output_tokens": exchange.tokens_out,
        "hortus.cost_usd": exchange.cost_usd,
    }


def _tool_call(spec: StoredSpec, record: Called | Returned) -> Attributes:
    """Returns the attributes of a tool call. An unknown action gets none, since a model made up its name."""
    if record.call.action not in spec.schemas:
        return {}
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": record.call.action,
        "gen_ai.tool.call.id": record.call.request_id,
        "gen_ai.tool.type": "function",
    }


def _start(record: Record) -> float:
    return record.at - record.duration_ms / 1000
