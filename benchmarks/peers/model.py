"""The model that a peer asks: the stub or, if the trial has a mock, the OpenAI SDK at its best."""

import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from benchmarks import loop, prompts
from benchmarks.job import Job, current_job

if TYPE_CHECKING:
    from openai import AsyncOpenAI

PATIENCE_S = 120


def sdk_client(job: Job) -> "AsyncOpenAI":
    # Only these trials import the SDK, since its many objects would slow the collector in the others.
    import httpx2
    from openai import AsyncOpenAI, DefaultAioHttpClient

    # No call waits for a connection, and none is closed between ticks or times out on a busy machine.
    room = 2 * job.case.agents
    limits = httpx2.Limits(max_connections=room, max_keepalive_connections=room, keepalive_expiry=PATIENCE_S)
    return AsyncOpenAI(
        base_url=job.model_url,
        http_client=DefaultAioHttpClient(limits=limits),
        timeout=PATIENCE_S,
        max_retries=0,
    )


def _through_sdk(job: Job) -> Callable[[dict], Awaitable[dict]]:
    client = sdk_client(job)

    async def ask(observation: dict) -> dict:
        completion = await client.chat.completions.create(**prompts.request(observation))
        return json.loads(completion.choices[0].message.content)

    return ask


_job = current_job()
ask = _through_sdk(_job) if _job.model_url else loop.model
