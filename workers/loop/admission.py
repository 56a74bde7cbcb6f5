"""Whether an attempt may start now: its run wants it, its limits allow it, and it is still this worker's."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.connection.persistence import ReplicaCheck
from bus.queue.consumer import Consumer
from bus.storage import evidence, headers
from contracts.holds import Hold, budget_hold
from contracts.records import Attempted
from workers.loop.backoff import Throttle
from workers.loop.committer import Committer
from workers.loop.task import RunQueue, StepTask, Task

Verdict = Literal["start", "wait", "drop"]

_REPLICA_RETRY_S = 0.5
_FRESH_S = 0.1


@dataclass
class _ReplicaWait:
    """It vouches for the intents that were recorded before it `began`."""

    check: ReplicaCheck
    began: float
    retry_at: float = -inf
    has_passed: bool = False


class Admission:
    def __init__(self, consumer: Consumer, commit: Committer, clock: Callable[[], float]) -> None:
        self.is_draining = False
        self.throttles = defaultdict[RunQueue, Throttle](Throttle)
        self._consumer, self._commit, self._clock = consumer, commit, clock

    def admit(self, task: Task[Any], *, just_taken: bool) -> Verdict:
        """A task that may start takes its place under the throttle. A spent budget holds the run."""
        if (verdict := self._verdict(task, just_taken=just_taken)) != "start":
            return verdict
        if hold := _over_budget(task):
            self._commit(task.run, Commit(holds=[hold]))
            task.run.header = replace(task.run.header, status="paused")
            return "drop"
        self.throttles[task.run_queue].running.add(task)
        return "start"

    def admit_at_once(self, step: StepTask) -> bool:
        """Admit a step in the run's own thread, if that needs neither the store nor a wait."""
        turn, throttle = step.turn, self.throttles[step.run_queue]
        # A turn was admitted as one call, and its first step has that place unless it comes late.
        has_place = turn in throttle.running and self._clock() - turn.began < _FRESH_S
        throttle.running.discard(turn)
        is_free = throttle.window == inf and step.run.header.limits.rate_per_minute is None
        is_due = max(step.start_at, throttle.not_before) <= self._clock()
        if (
            (has_place or (is_free and is_due and not step.failures.count))
            and self.is_wanted(step)
            and not _over_budget(step)
        ):
            throttle.running.add(step)
            return True
        return False

    def _verdict(self, task: Task[Any], *, just_taken: bool) -> Verdict:
        if not self.is_wanted(task):
            return "drop"
        if self.start_time(task) > self._clock() or not self._has_slot(task):
            return "wait"
        # A failover that forgot the intent would let the tool run twice.
        if task.has_intent and not self._is_replicated(task):
            return "drop" if self.is_draining else "wait"
        return "start" if just_taken or self._is_still_ours(task) else "drop"

    def is_wanted(self, task: Task[Any]) -> bool:
        run = task.run.header
        is_served = run.status == "running" and run.pool == self._consumer.pool
        return (is_served and not self.is_draining) or task.has_intent

    def start_time(self, task: Task[Any]) -> float:
        throttle = self.throttles[task.run_queue]
        return max(task.start_at, throttle.not_before) if throttle.has_room else inf

    def _has_slot(self, task: Task[Any]) -> bool:
        """Under a limit on the rate, book the next free moment. False if that is still to come."""
        rate = task.run.header.limits.rate_per_minute
        if task.has_slot or rate is None or task.queue != "model":
            return True
        wait_s = self._consumer.book_slot(task.run.uid, interval_s=60 / rate)
        task.has_slot, task.start_at = True, self._clock() + wait_s
        return wait_s == 0

    def _is_replicated(self, task: Task[Any]) -> bool:
        """Asking blocks the loop, so a run's intents share a check, and replicas that lag are left alone a while."""
        store, run, now = self._consumer.store, task.run, self._clock()
        if not store.may_have_replicas:
            return True
        wait: _ReplicaWait | None = run.cache.get(_ReplicaWait)
        if wait is None or (wait.has_passed and wait.began < task.recorded_at):
            wait = run.cache[_ReplicaWait] = _ReplicaWait(ReplicaCheck(store, run.uid), began=now)
        if not wait.has_passed and wait.retry_at <= now:
            wait.has_passed = wait.check.passes()
            wait.retry_at = now if wait.has_passed else self._clock() + _REPLICA_RETRY_S
        task.start_at = wait.retry_at
        return wait.has_passed and wait.began >= task.recorded_at

    def _is_still_ours(self, task: Task[Any]) -> bool:
        run = task.run
        header = headers.read(self._consumer.store, run.uid)
        if header is None or header.generation != run.header.generation:
            return False
        run.header = header
        is_ours = self.is_wanted(task) and self._consumer.has_claim(run.uid, task.entry)
        return is_ours and (not task.has_intent or self._intent_is_safe(task))

    def _intent_is_safe(self, task: Task[Any]) -> bool:
        """Whether the intent is still on record, now that the replicas have caught up with the primary."""
        store, uid, intent = self._consumer.store, task.run.uid, task.attempts[-1]
        if not store.may_have_replicas:
            return True
        found = evidence.find(store, uid, [intent.key]).get(intent.key)
        return isinstance(found, Attempted) and found.token == intent.token


def _over_budget(task: Task[Any]) -> Hold | None:
    run = task.run.header
    return (
        budget_hold(run.uid, run.limits, cost_usd=run.cost_usd, tokens=run.tokens)
        if task.queue == "model"
        else None
    )
