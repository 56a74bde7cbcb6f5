"""FastStream: agent, model and tool processes on three Redis streams. The agent's stream is the log."""

import asyncio
import json
import sys
from collections import defaultdict

import uvloop
from faststream import FastStream
from faststream.redis import RedisBroker, StreamSub
from redis.asyncio import Redis

from benchmarks import loop
from benchmarks.job import current_job
from benchmarks.peers.timing import measure

job = current_job()
broker = RedisBroker(job.address, logger=None, max_connections=2000)
redis = Redis.from_url(job.address, max_connections=2000, socket_timeout=None)
guards = defaultdict(asyncio.Lock)


async def agent(event: dict) -> None:
    if event["turn"] == event["turns"]:
        await redis.rpush("done", json.dumps(event))
        return
    # FastStream has no dedupe, and without this guard one redelivery would fork the agent for good.
    turn = f"{event['agent']}:{event['turn']}"
    async with guards[event["agent"]], redis.pipeline(transaction=True) as pipeline:
        if not await redis.sismember("seen", turn):
            await broker.publish(loop.observe(event), stream="model", pipeline=pipeline)
            await pipeline.sadd("seen", turn).execute()


async def model(observation: dict) -> None:
    call = {"at": loop.place(observation), "decision": await loop.model(observation)}
    await broker.publish(call, stream="tool")


async def tool(call: dict) -> None:
    await broker.publish(loop.tool(call["at"], call["decision"]), stream="agent")


HANDLERS = {"agent": agent, "model": model, "tool": tool}


async def serve(role: str) -> None:
    # No reclaiming: it needs a server newer than many that Hortus runs on, and nothing crashes here.
    stream = StreamSub(role, group=role, consumer="main")
    # Handlers that run at once share an fsync, which is the faster setting under `appendfsync always`.
    broker.subscriber(stream=stream, max_workers=job.case.agents)(HANDLERS[role])
    await FastStream(broker, logger=None).run()


async def client() -> None:
    endings = defaultdict(asyncio.Future)

    async def collect() -> None:
        while True:
            _, stored = await redis.blpop("done")
            event = json.loads(stored)
            endings[event["agent"]].set_result(event)

    async def play(event: dict) -> dict:
        await broker.publish(event, stream="agent")
        return await endings[event["agent"]]

    await broker.connect()
    while await redis.exists(*HANDLERS) < len(HANDLERS):  # A new group would skip earlier messages.
        await asyncio.sleep(0.01)
    collector = asyncio.create_task(collect())
    await measure(play)
    collector.cancel()


if __name__ == "__main__":
    uvloop.run(client() if sys.argv[1] == "client" else serve(sys.argv[1]))
