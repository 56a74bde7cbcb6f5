"""What the server keeps for each step of a turn that sends its whole chat again at every step."""

from msgspec import Struct
from redis import Redis

import hortus
from benchmarks import loop, prompts
from benchmarks.job import Figures, Job
from benchmarks.ours import driver, specs


class Chatter(Struct):
    model_url: str
    steps: int

    async def reply(self, chat: list[dict], turn: hortus.Turn) -> str:
        return await turn.ask(specs.language_model(self.model_url), chat)

    async def decide(self, observation, turn: hortus.Turn):
        chat = []
        for step in range(self.steps):
            chat.append({"role": "user", "content": prompts.remark(f"user:{step}")})
            chat.append({"role": "assistant", "content": await self.reply(chat, turn)})
        return hortus.Decision(**await loop.model(observation.view))


class SdkChatter(Chatter):
    async def reply(self, chat: list[dict], turn: hortus.Turn) -> str:
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=self.model_url, http_client=turn.http_client())
        completion = await client.chat.completions.create(model=prompts.MODEL, messages=chat)
        return completion.choices[0].message.content


POLICIES = {"ask": Chatter, "sdk": SdkChatter}


def measure(job: Job) -> Figures:
    redis = Redis.from_url(job.address)

    def growth(name: str, steps: int) -> int:
        before = _stored_bytes(redis)
        driver.play(job, specs.loop(job.case, POLICIES[job.case.world](job.model_url, steps)), name)
        return _stored_bytes(redis) - before

    growth("warm-up", 0)  # A first run pays for what a server holds only once.
    fixed = growth("silent", 0)  # Left in, the cost of a run as such would flatter the long chat.
    return {"bytes/step": (growth(driver.NAME, job.case.calls) - fixed) / job.case.calls}


def _stored_bytes(redis: Redis) -> int:
    """Key by key, since the server's buffers vary by more than a short chat takes."""
    return sum(redis.memory_usage(key, samples=0) or 0 for key in set(redis.scan_iter()))
