"""The time of pydantic-ai agents that are made durable by the turn's client."""

import time

import hortus
from benchmarks import surveyor
from benchmarks.job import Figures, Job
from benchmarks.ours import warm

agent = surveyor.build()


class Surveyor(warm.Metered):
    async def think(self, view: dict, turn: hortus.Turn) -> dict:
        model = surveyor.model(base_url=self.model_url, http_client=turn.http_client())
        return await surveyor.decide(agent, view, model)

    def read_meter(self) -> Figures:
        return {"s": time.monotonic()}


def measure(job: Job) -> Figures:
    return warm.used(job, Surveyor)
