"""A run on a store, with workers that move only when a test tells them to."""

import asyncio
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import get_args
from unittest.mock import patch

import redis

from bus import keys, runs
from bus.commit import commit
from bus.commit_plan import Commit
from bus.queue import notifications
from bus.queue.consumer import Consumer, TakeRequest
from bus.queue.notifications import Notification
from bus.resume import mark_running
from bus.storage import evidence, headers, log
from bus.storage.holds import read_holds
from contracts.encoding import decode
from contracts.messages import Decision
from contracts.records import MESSAGES, Answered, Called, Decided, Observed, Queue
from contracts.routes import TASK_RESULTS, WORLD_ROLES
from contracts.spec import Agent, Limits, RunSpec
from hortus.spec.pin import pin
from tests.simulation.orchard import NAMES, Orchard
from tests.simulation.process import InlineRunner
from tests.support.waiting import DEADLINE_S
from workers.loop.served_run import ServedRun
from workers.loop.task import Task
from workers.loop.worker import Worker
from workers.roles import handlers

POOL = "bench"
QUEUES = [queue for queue in get_args(Queue) if queue != "registrar"]  # Only driven runs use that one.
STAGES = {Observed: "agent", Decided: "model", Called: "agent", Answered: "executor"}
LEASE_MS = 10**9
HANDLERS = {queue: handler for role in WORLD_ROLES for queue, handler in handlers(role).items()}


class Fickle:
    """Never gives the same reply twice. While `errors` has any, it raises the next instead."""

    def __init__(self):
        self.asked, self.errors = [], iter(())

    async def decide(self, observation):
        self.asked.append(observation.request_id)
        if error := next(self.errors, None):
            raise error
        return Decision(action="pick", arguments={"tree": len(self.asked) % 2}, reason=str(len(self.asked)))


class Bench:
    def __init__(self, store, *, name="bench", agents=NAMES, world=None, limits=None, **spec):
        self.store, self.client, self.policy, self.now = store, store.client, Fickle(), 0.0
        cast = [Agent(id=actor_id, policy=self.policy) for actor_id in agents]
        limits = limits or Limits()
        spec = RunSpec(world=world or Orchard(), agents=cast, **{"max_ticks": 2} | spec)
        self.pinned = pin(spec, limits, portable=False)
        self.uid = runs.create(store, name, self.pinned.spec, limits).uid
        self.keys = keys.of(self.uid)
        self._numbers = count(1)
        self.me = self.consumer()
        self.resume()

    @property
    def header(self):
        return headers.require(self.store, self.uid)

    @property
    def holds(self):
        return read_holds(self.store, self.uid)

    def resume(self, **options):
        return mark_running(self.store, self.header, POOL, **options)

    def events(self):
        return [event for _, event in log.events(self.store, self.uid, after=0, until=self.header.length)]

    def records(self, stage=object):
        return [record for record in evidence.scan(self.store, self.uid) if isinstance(record, stage)]

    def stream(self, queue):
        return getattr(self.keys, queue)

    def queued(self, queue):
        """The fields of each entry, whether it waits or is in hand."""
        return [fields for _, fields in self.client.xrange(self.stream(queue))]

    def enqueue(self, queue, *entries):
        for fields in entries:
            self.client.xadd(self.stream(queue), fields)

    def contents(self):
        """All that the run has stored, to tell whether anything changed."""
        read = {
            b"hash": self.client.hgetall,
            b"stream": self.client.xrange,
            b"string": self.client.get,
            b"set": self.client.smembers,
            b"list": lambda key: self.client.lrange(key, 0, -1),
        }
        return {key: read[kind](key) for key in self.keys if (kind := self.client.type(key)) != b"none"}

    @contextmanager
    def round_trips(self):
        sent = []
        with patch.object(
            self.store, "do", lambda operation, do=self.store.do: sent.append(1) or do(operation)
        ):
            yield sent

    @contextmanager
    def outage(self, *, loses_reply=False, lasting_s=0):
        """The next operation finds the server away, before it has taken effect or after."""
        client, do, is_over = self.client, self.store.do, False

        def interrupted(operation, _):
            nonlocal is_over
            if is_over:
                return operation(client)
            if loses_reply:
                operation(client)
            is_over, self.now = True, self.now + lasting_s
            raise redis.ConnectionError

        with patch.object(self.store, "do", lambda operation: do(partial(interrupted, operation))):
            yield

    # By hand: one take, one handler, one commit.

    def consumer(self):
        return Consumer(self.store, f"consumer-{next(self._numbers)}", POOL, LEASE_MS)

    def expire(self, consumer):
        self.client.hset(self.keys.leases, consumer.name, 0)

    def take(self, queue, by=None, most=100_000, in_hand=(), **options):
        return (by or self.me).take([TakeRequest(self.uid, queue, most, in_hand)], **options)[0].entries

    def work_for(self, queue, entries):
        """What the real handler makes of the entries."""
        served = ServedRun(self.store, self.header, self.pinned.load)
        messages = [decode(line, MESSAGES) for entry in entries for line in entry.body.split(b"\n")]
        handler = HANDLERS[queue].handle
        if queue not in TASK_RESULTS:
            return handler(served, messages)

        async def ask_all():
            tasks = [
                Task(served, queue, entries[0], each, [], "by hand", lambda late: None, steps=None)
                for each in messages
            ]
            return [record for task in tasks for record in (await handler(task)).messages]

        return Commit(asyncio.run(ask_all()))

    def commit(self, work, queue, entries=()):
        return commit(self.store, self.uid, work.answering(queue, entries))

    def serve(self, *queues):
        for queue in queues:
            entries = self.take(queue)
            assert self.commit(self.work_for(queue, entries), queue, entries).outcome == "ok"

    def bring_to(self, stage):
        """Serve the first tick up to a stage, and give the queue on which that stage's input waits."""
        place = list(STAGES).index(stage)
        self.serve(*list(STAGES.values())[:place])
        return STAGES[stage]

    # By the real loop, on a clock that the test steps.

    def worker(self, consumer=None, **options):
        inline = InlineRunner()
        options = {"clock": lambda: self.now, "jitter": lambda: 1.0, "load": self.pinned.load} | options
        worker = Worker(consumer or self.me, HANDLERS, runner=inline, **options)
        worker.runner = inline
        return worker

    def play(self, worker=None):
        """Until nothing more happens without time passing."""
        worker = worker or self.worker()
        with asyncio.Runner() as runner:
            idle_rounds = 0
            while idle_rounds < 2:  # A take that finds nothing may still send a Wake.
                commits = self.header.commits
                for queue in QUEUES:
                    worker.notify(Notification(self.uid, queue))
                    while worker.step() or worker.runner.jobs:
                        while worker.runner.jobs:
                            runner.get_loop().run_until_complete(worker.runner.jobs.pop(0)())
                idle_rounds = idle_rounds + 1 if self.header.commits == commits else 0
        return self

    def play_by_notifications(self):
        """Like `play`, but the worker looks at a queue only when the server says so, as real workers do."""
        worker = self.worker()
        with self.client.pubsub() as subscription, asyncio.Runner() as runner:
            channels = [
                *(keys.notifications(POOL, role) for role in WORLD_ROLES),
                keys.deliveries(self.me.name),
                "last",
            ]
            subscription.subscribe(*channels)
            for _ in channels:
                subscription.get_message(timeout=DEADLINE_S)
            while worker.step() or worker.runner.jobs:
                while worker.runner.jobs:
                    runner.get_loop().run_until_complete(worker.runner.jobs.pop(0)())
                self.client.publish("last", "")  # It arrives after all the hints of this step.
                while (message := subscription.get_message(timeout=DEADLINE_S))["channel"] != b"last":
                    worker.notify(notifications.read(message["data"]))
        return self
