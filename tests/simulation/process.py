"""One simulated process: the real Worker, with its connection, its lane and its policy in the seed's hands."""

import traceback
from functools import partial
from random import Random

import redis

from bus.connection.store import Store
from bus.queue.consumer import Consumer
from bus.queue.members import Member
from contracts.errors import NetworkFailure
from contracts.messages import Decision
from contracts.routes import TASK_RESULTS
from contracts.tools import FunctionTool
from tests.simulation.steps import SimulatedOutside, Stepping
from tests.simulation.tools import Watched
from workers.loop.worker import Worker
from workers.roles import handlers

POOL = "simulated"
LEASE_MS = 3_000
SECRET = "sk-0123456789abcdefghij"


class Crash(BaseException):
    """The end of a process. No handler of the runtime's may survive it."""


class LostReply(redis.ConnectionError):
    """The command took effect, and its sender cannot know."""


class Wire(Store):
    """A connection that tells `moment` of "before" and "after" each operation, and each repeat of one."""

    def __init__(self, store, moment):
        super().__init__(store.client, sleep=lambda seconds: None)
        self._moment, self.files = moment, store.files

    def do(self, operation):
        def watched(client):
            self._moment("before")
            reply = operation(client)
            self._moment("after")
            return reply

        return super().do(watched)


class InlineRunner:
    """Jobs wait here until the scheduler runs them."""

    def __init__(self):
        self.jobs, self._begun = [], []

    def run(self, job, loop):
        self.jobs.remove(job)
        self._begun.append(task := loop.create_task(job()))
        loop.run_until_idle()
        if task.done():
            self._begun.pop().result()

    def start(self, uid, jobs):
        self.jobs += jobs

    def stack(self, uid):
        return traceback.StackSummary()

    def silence_s(self, uid):
        return 0

    def close(self, uid):
        self.jobs.clear()
        for task in self._begun:
            task.cancel()


class Process:
    """`is_busy` while in the middle of a step, and `is_ready` if another step may find something to do."""

    def __init__(self, simulation, role, name):
        self.role, self.name, self._simulation = role, name, simulation
        self.member = Member.this_process(role, POOL, name)
        self.queues = list(handlers(role))
        self.runner = InlineRunner()
        self.is_busy, self.is_ready = False, True
        self._rollbacks_seen = 0
        self.worker = Worker(
            Consumer(Wire(simulation.store, self._moment), name, POOL, LEASE_MS),
            {queue: self._with_own_model(queue, handler) for queue, handler in handlers(role).items()},
            load=self._load,
            runner=self.runner,
            report=self._report,
            clock=simulation.clock,
            jitter=simulation.rng.random,
        )

    @property
    def side_line(self):
        """The worker's own consumer, as its other threads and its supervisor use it: without faults."""
        return Consumer(self._simulation.store, self.name, POOL, LEASE_MS)

    def step(self):
        self.is_busy, self.is_ready = True, False
        try:
            self.is_ready = self.worker.step() or self.is_ready
        finally:
            self.is_busy = False

    def notify(self, hint):
        self.worker.notify(hint)
        self.is_ready = True

    def has_calls(self):
        return any(self.worker.tasks.entry_ids(self._simulation.uid, queue) for queue in TASK_RESULTS)

    async def decide(self, observation):
        """The process is its own policy, so that the history knows who asked."""
        simulation, scenario = self._simulation, self._simulation.scenario
        simulation.history.asked(self.name, observation.request_id)
        if simulation.weather.fails_call():
            raise NetworkFailure("unavailable", f"Try later, {SECRET}.")
        rng = Random(observation.seed) if scenario.is_steady else simulation.rng
        action, arguments = scenario.choose(observation, rng)
        reason = f"reply {len(simulation.history.replies)}"
        decision = Decision(action=action, arguments=arguments, reason=reason)
        simulation.history.replies.append((observation.request_id, decision))
        return decision

    def _with_own_model(self, queue, handler):
        outside = SimulatedOutside(self._simulation, self.name)
        return (
            handler._replace(handle=partial(handler.handle, outside=outside)) if queue == "model" else handler
        )

    def _load(self, spec, code):
        if code in spec.policies:
            return (
                Stepping(self, self._simulation.scenario.pinned.load(spec, code)) if spec.stepping else self
            )
        loaded = self._simulation.scenario.pinned.load(spec, code)
        return Watched(loaded, self._simulation) if isinstance(loaded, FunctionTool) else loaded

    def _moment(self, moment):
        if moment == "after":
            self._rollbacks_seen = self._simulation.history.rollbacks
        self._simulation.moment(self, moment)

    def _report(self, header, receipt, holds):
        history = self._simulation.history
        history.holds += holds
        if self._rollbacks_seen == history.rollbacks:  # Or it tells of a store that is no more.
            history.acknowledged += [*receipt.recorded, *receipt.repeated]
