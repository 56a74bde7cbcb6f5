"""The reply cache, as one turn sees it. `bus/storage/replies.py` has its index.

A request's key has the run's seed, the agent, the turn and the occurrence, so replications stay independent.
A reply that is found is copied into this run, which therefore needs the other run no longer.
"""

import asyncio
from collections.abc import Iterator
from hashlib import sha256

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus.storage import headers, replies
from bus.storage.replies import Reply
from bus.storage.specs import read_spec
from contracts import ids
from contracts.encoding import encode
from contracts.errors import DatabaseError, ModelRefused
from contracts.records import Exchange
from workers.loop.failures import failed
from workers.model.steps import Steps

RequestKey = str | UnsetType


def request_key(steps: Steps, *parts: bytes) -> RequestKey:
    """Every request needs its key, even one that is replayed, so that occurrences are counted alike each time."""
    spec, seen = steps.task.run.spec, steps.task.message.observation
    if spec.schema_version == 1:  # Workers of 0.1.0 could not read the record.
        return UNSET
    subject = sha256(b"\0".join((encode((spec.seed, seen.actor_id, seen.turn)), *parts))).digest()
    return sha256(b"%b %d" % (subject, steps.occurrence(subject))).hexdigest()[:20]


def identity(model: object) -> bytes:
    """The model's endpoint, and those of its options that shape a request."""
    return encode(getattr(model, "identity", None) or repr(model))


async def cached(steps: Steps, request: RequestKey, endpoint: object) -> Reply | None:
    """The record with the reply to this request. If there is none and no model may be called, the turn stops."""
    run = steps.task.run
    if not (request and run.spec.cache):
        return None
    await steps.require(True)
    with steps.busy(object()):
        found = await asyncio.to_thread(_find, steps, request)
    if found is None and run.spec.cache.only:
        refusal = ModelRefused(
            "not_cached",
            f"The cache has no reply to a request of {steps.turn.actor_id} at tick {steps.turn.tick} to {endpoint}, "
            'and with cache="only" no model is called. Go on with cache=True to send it. If it is to a model, you '
            "can instead restore the prompt, the model and its address.",
        )
        await steps.stop(failed(run.header, refusal, steps.turn.request_id))
    return found


def copy_of(found: Reply) -> Exchange:
    assert found.exchange is not None
    return replace(found.exchange, tokens_in=0, tokens_out=0, cost_usd=0.0, cached_from=found.turn.request_id)


def _find(steps: Steps, request: str) -> Reply | None:
    for turn in _likely_turns(steps, request):
        if turn not in steps.other_turns:
            try:
                steps.other_turns[turn] = replies.of_turn(steps.task.run.store, turn)
            except DatabaseError as error:
                if error.code not in replies.UNREADABLE:
                    raise
                steps.warn("cache", f"The cache cannot read the turn {turn}, and does without it. {error}")
                steps.other_turns[turn] = {}
        if found := steps.other_turns[turn].get(request):
            return found
    return None


def _likely_turns(steps: Steps, request: str) -> Iterator[str]:
    """A cell's own earlier runs come first, since another cell may have got another reply to an equal request."""
    run, seen = steps.task.run, steps.task.message.observation
    for uid in run.spec.cache.earlier if run.spec.cache else ():
        if ("seats", uid) not in run.cache:
            other = headers.read(run.store, uid)
            agents = read_spec(run.store, uid, other.generation).agents if other else ()
            run.cache["seats", uid] = {actor_id: seat for seat, actor_id in enumerate(agents)}
        if (seat := run.cache["seats", uid].get(seen.actor_id)) is not None:
            yield ids.turn_id(uid, seat=seat, turn=seen.turn)
    if turn := replies.turn_with(run.store, request):
        yield turn
