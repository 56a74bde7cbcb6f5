"""Embedding texts. An agent's vectors are on record by their texts, so no later turn pays for one again."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import sha256

import msgspec
import numpy as np
from numpy.typing import NDArray

from bus.commit_plan import Commit
from bus.storage import evidence
from contracts import ids
from contracts.encoding import encode
from contracts.model import EmbeddingModel
from contracts.records import OK, Embedded, Exchange, record_key
from contracts.steps import Step
from workers.loop.task import StepTask
from workers.model import cache
from workers.model.asking import warm_up
from workers.model.steps import Steps, require_small
from workers.redaction import environment_secrets, redacted_json

_TEXTS_PER_STEP = 128
_MOST_CACHED = 50_000


async def embed(steps: Steps, model: EmbeddingModel, texts: Sequence[str], name: str) -> NDArray[np.float32]:
    """A row for each text."""
    run, cached = steps.task.run, steps.task.run.cache.setdefault("vectors", {})
    source = steps.turn.actor_id, str(model), getattr(model, "api_base", None)
    subjects = [sha256(encode((*source, text))).hexdigest()[:32] for text in texts]
    vectors: dict[str, bytes] = {subject: cached[subject] for subject in subjects if subject in cached}
    if unknown := [subject for subject in subjects if subject not in vectors]:
        vectors |= await _on_record(steps, run.uid, unknown)
    missing = [pair for pair in dict(zip(subjects, texts, strict=True)).items() if pair[0] not in vectors]
    for first in range(0, len(missing), _TEXTS_PER_STEP):
        vectors |= await _bought(steps, model, dict(missing[first : first + _TEXTS_PER_STEP]), name)
    if len(cached) > _MOST_CACHED:
        cached.clear()
    cached.update(vectors)
    return np.array([np.frombuffer(vectors[subject], "<f4") for subject in subjects])


def nearest(query: NDArray[np.float32], rows: NDArray[np.float32], count: int) -> list[int]:
    """The places of the rows with the smallest angles to the query, nearest first. A tie goes to the later row."""
    cosines = rows @ query / np.maximum(np.linalg.norm(rows, axis=1) * np.linalg.norm(query), 1e-30)
    return [int(place) for place in np.argsort(cosines, kind="stable")[::-1][:count]]


async def _bought(steps: Steps, model: EmbeddingModel, texts: dict[str, str], name: str) -> dict[str, bytes]:
    """Both the texts and the vectors are by subject."""
    vectors, given = dict[str, bytes](), require_small(encode(list(texts.values())), "The texts to embed")
    key, request = (
        steps.key("embed", str(model), given),
        cache.request_key(steps, cache.identity(model), given),
    )

    def recording(step: StepTask, exchange: Exchange) -> Commit:
        records = (Embedded(turn=steps.turn, subject=each, vector=vector) for each, vector in vectors.items())
        return Commit([step.attempt(OK, None, exchange=exchange), *records])

    async def job(step: StepTask) -> Commit:
        await warm_up(model, step)
        reply = await model.embed(list(texts.values()))
        vectors.update(zip(texts, (np.array(each, "<f4").tobytes() for each in reply.vectors), strict=True))
        told = f"{len(texts):,} by {len(reply.vectors[0]):,} numbers"
        exchange = Exchange(
            system=None,
            chat=[],
            reply=told,
            tokens_in=reply.tokens,
            tokens_out=0,
            cost_usd=reply.cost_usd,
            request=request,
        )
        return recording(step, exchange)

    if found := await cache.cached(steps, request, model):
        vectors |= await _on_record(steps, ids.uid_of(found.turn.request_id), texts)
    stored = steps.texts.stored(
        {"texts": msgspec.Raw(given)}, partial(redacted_json, secrets=environment_secrets().values())
    )
    about = Step(key=key, kind="embed", name=name, model=str(model), input=stored)
    if found and len(vectors) == len(texts):
        await steps.record(step := StepTask.of(steps.task, about), recording(step, cache.copy_of(found)))
    else:
        await steps.call(job, about)
    return vectors


async def _on_record(steps: Steps, uid: str, subjects: Iterable[str]) -> dict[str, bytes]:
    wanted = [record_key(Embedded, subject) for subject in subjects]
    with steps.busy(object()):
        found = await asyncio.to_thread(evidence.find, steps.task.run.store, uid, wanted)
    return {each.subject: each.vector for each in found.values() if isinstance(each, Embedded)}
