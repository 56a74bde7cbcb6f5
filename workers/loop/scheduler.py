"""Running tasks: many at once, each committed when it ends, and each retried while its service is away.

A worker keeps a task, and its claim on it, from the first attempt to the last. Each attempt is recorded before
the next begins, so a worker that takes the task over goes on from there.
"""

import secrets
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any

from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.queue.consumer import MAX_TASK_BYTES, Consumer, Entry
from bus.storage import evidence, headers
from contracts import ids
from contracts.records import Attempted, Called, Decided, Queue, Record, Returned, record_key
from contracts.routes import TASK_RESULTS
from contracts.status import ENDED
from workers.engine.calls import call_for
from workers.loop.admission import Admission
from workers.loop.attempt import attempt, commit_of
from workers.loop.committer import Committer
from workers.loop.failures import blocked, blocking_warning
from workers.loop.parts import bytes_of, parts
from workers.loop.served_run import ServedRun
from workers.loop.step_scheduler import StepScheduler
from workers.loop.task import Handler, RunQueue, Task
from workers.loop.threads import TaskRunner

_GRACE_S = 2


class Scheduler:
    def __init__(
        self,
        consumer: Consumer,
        handlers: Mapping[Queue, Handler],
        commit: Committer,
        runner: TaskRunner,
        *,
        clock: Callable[[], float],
        jitter: Callable[[], float],
        wake_loop: Callable[[], None],
    ) -> None:
        self.admission = Admission(consumer, commit, clock)
        self.steps = StepScheduler(
            consumer,
            self.admission,
            commit,
            runner,
            owns=self._owns,
            clock=clock,
            jitter=jitter,
            wake_loop=wake_loop,
        )
        self._store, self._handlers, self._commit, self._runner = consumer.store, handlers, commit, runner
        self._clock, self._jitter, self._wake_loop = clock, jitter, wake_loop
        self._tasks: dict[RunQueue, dict[bytes, Task[Any]]] = {}
        self._bytes = Counter[RunQueue]()
        self._waiting: list[Task[Any]] = []
        self._ended = deque[Task[Any]]()
        self._late = deque[tuple[ServedRun, Commit]]()
        self._freed: dict[RunQueue, ServedRun] = {}
        self._next_inspection = 0.0
        self._blocked_in: dict[str, tuple[str, str]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._tasks.values()))

    def has(self, uid: str) -> bool:
        return any((uid, queue) in self._tasks for queue in TASK_RESULTS)

    def entry_ids(self, uid: str, queue: Queue) -> Collection[bytes]:
        return self._tasks.get((uid, queue), {}).keys()

    def is_full(self, run_queue: RunQueue) -> bool:
        return self._bytes[run_queue] >= MAX_TASK_BYTES

    def next_retry(self) -> float:
        return min([*map(self.admission.start_time, self._waiting), self.steps.next_time()])

    def add(self, run: ServedRun, queue: Queue, asked: Sequence[tuple[Entry, Record]]) -> None:
        """Start a task for each entry. If one already has a result, send that result on instead."""
        asked = [(_with_sealed(run, queue, entry, message), message) for entry, message in asked]
        if done := [(entry, message.turn.request_id) for entry, message in asked if entry.result_page]:
            pages = {record_key(TASK_RESULTS[queue], request): entry.result_page for entry, request in done}
            results = list(evidence.fetch(self._store, run.uid, pages).values())
            self._commit(run, Commit(repeats=results).answering(queue, [entry for entry, _ in done]))
        token, deliver_late = secrets.token_hex(4), partial(self._deliver_late, run)
        tasks = [
            Task(run, queue, entry, message, [], token, deliver_late, self.steps)
            for entry, message in asked
            if not entry.result_page
        ]
        for task in tasks:
            if task.entry.has_attempts:
                task.attempts = evidence.attempts(self._store, run.uid, queue, task.message.turn.request_id)
                task.tool_records = evidence.find(self._store, run.uid, _keys_of_tool_steps(task))
            if any(each.step for each in task.attempts):
                task.stand_on([task.attempts[-1].key, *task.tool_records])
            task.prepared = self._handlers[queue].prepare(task)
        if tasks:
            self._tasks.setdefault((run.uid, queue), {}).update({task.entry.id: task for task in tasks})
            self._bytes[run.uid, queue] += sum(len(task.entry.body) for task in tasks)
            self._start(tasks, just_taken=True)

    def advance(self) -> list[tuple[ServedRun, Queue]]:
        """Commit the attempts that have ended, and start those that are due. Returns the queues with new room."""
        ended = len(self._ended)  # Whatever steps these turns handed in are committed before they are.
        self.steps.advance()
        for part in parts((self._ended.popleft() for _ in range(ended)), lambda task: bytes_of(task.outcome)):
            self._finish(part)
        while self._late:
            self._commit(*self._late.popleft())
        if self._waiting:
            waiting, self._waiting = self._waiting, []
            self._start(list(filter(self._owns, waiting)), just_taken=False)
        self._inspect_threads()
        freed, self._freed = self._freed, {}
        return [(run, queue) for (_, queue), run in freed.items()]

    def wind_down(self, uid: str) -> None:
        """The run has ended. Only its `once` calls go on, since to stop one would leave it half done."""
        tasks = [task for queue in TASK_RESULTS for task in self._tasks.get((uid, queue), {}).values()]
        if not any(task.has_intent for task in tasks):
            self.abandon(uid)
            return
        for task in tasks:
            if not task.has_intent:
                self._drop(task)

    def abandon(self, uid: str) -> None:
        for queue in TASK_RESULTS:
            self._tasks.pop((uid, queue), None)
            self._bytes.pop((uid, queue), None)
            self.admission.throttles.pop((uid, queue), None)
        self._runner.close(uid)
        self._blocked_in.pop(uid, None)

    def _start(self, tasks: Sequence[Task[Any]], *, just_taken: bool) -> None:
        """Start those that may start now. A task that is dropped stays on its queue, for the next take."""
        jobs = defaultdict(list)
        for task in tasks:
            verdict = self.admission.admit(task, just_taken=just_taken)
            if verdict == "wait":
                self._waiting.append(task)
            elif verdict == "drop":
                # A call that will never start is not in doubt.
                if task.has_intent and task.run.header.status in ENDED:
                    self._commit(task.run, Commit(released=[task.message.turn.request_id]))
                self._drop(task)
            else:
                jobs[task.run.uid].append(partial(self._attempt, task))
        for uid, batch in jobs.items():
            self._runner.start(uid, batch)

    async def _attempt(self, task: Task[Any]) -> None:
        """This alone runs in the run's thread. It asks again, since the task may have waited long for its turn."""
        task.began = self._clock()
        if self.admission.is_wanted(task):
            task.outcome = await attempt(task, self._handlers[task.queue], self._clock)
        task.ended = self._clock()
        self._ended.append(task)
        self._wake_loop()

    def _deliver_late(self, run: ServedRun, result: Record) -> None:
        self._late.append((run, Commit([replace(result, at=round(time.time(), 4))])))
        self._wake_loop()

    def _finish(self, tasks: Sequence[Task[Any]]) -> None:
        """Commit the attempts that have ended, in one commit for each queue of each run."""
        groups = defaultdict(list)
        for task in filter(self._owns, tasks):
            groups[task.run, task.queue].append(task)
        to_retry: dict[str, Task[Any]] = {}
        commits = [(run, self._merged(queue, group, to_retry)) for (run, queue), group in groups.items()]
        for group, receipt in zip(groups.values(), self._commit.each(commits), strict=True):
            retried = set()
            # Only an attempt that is on record counts. If another worker's came first, that one does.
            for record in (*receipt.recorded, *receipt.repeated) if to_retry else ():
                if isinstance(record, Attempted) and (again := to_retry.pop(record.key, None)):
                    again.attempts.append(record)
                    again.has_slot, again.recorded_at = False, self._clock()
                    self._waiting.append(again)
                    retried.add(again)
            for task in group:
                if task not in retried:
                    self._drop(task)

    def _merged(self, queue: Queue, tasks: Sequence[Task[Any]], to_retry: dict[str, Task[Any]]) -> Commit:
        """One commit for the tasks' attempts. Those that go on are added to `to_retry`, by their attempt's key."""
        work, answered, throttle = Commit(), [], self.admission.throttles[tasks[0].run_queue]
        at, now = round(time.time(), 4), self._clock()
        for task in tasks:
            own = commit_of(task, throttle, now=now, jitter=self._jitter)
            duration_ms = round(1000 * (task.ended - task.began), 3)
            work.messages += [replace(record, at=at, duration_ms=duration_ms) for record in own.messages]
            work.add(own)
            if own.messages and not own.holds and isinstance(own.messages[-1], Attempted):
                to_retry[own.messages[-1].key] = task
                work.kept.append(task.entry)
            elif own.messages or own.holds or own.parked:
                answered.append(task.entry)
        for record in work.messages:
            if type(record) is Decided and record.turn.roster:
                work.derived[record.key] = [call_for(record, tasks[0].run.spec)]
        return work.answering(queue, answered)

    def _inspect_threads(self) -> None:
        """A task that blocks its thread cannot time itself out, so the loop looks for one once a second."""
        now = self._clock()
        if now < self._next_inspection:
            return
        self._next_inspection = now + 1
        tasks = [task for tasks in self._tasks.values() for task in tasks.values()]
        runs = {task.run.uid: task.run for task in tasks}
        silences = {uid: self._runner.silence_s(uid) for uid in runs}
        for uid, run in runs.items():
            self._warn_if_blocked(run, silences[uid])
        for task in tasks:
            run, timeout_s, taken_s = task.run, task.allowed_s, now - (task.timed_since or now)
            if task.timed_since and timeout_s == inf:  # It waits for its steps, which need the thread too.
                timeout_s, taken_s = run.header.limits.call_timeout_s, silences[run.uid]
            if taken_s > timeout_s + _GRACE_S and self._owns(task):
                stack = self._runner.stack(run.uid)
                problem = f"An async function blocked its thread for more than {timeout_s:g} s."
                hold = blocked(run.header, task.message.turn.request_id, problem, stack)
                self._commit(run, Commit(holds=[hold]).answering(task.queue, [task.entry]))
                self._drop(task)
                self.abandon(run.uid)

    def _warn_if_blocked(self, run: ServedRun, silence_s: float) -> None:
        """A thread that is only busy is hardly ever found in the same function twice in a row."""
        before = self._blocked_in.pop(run.uid, None)
        if silence_s and (stack := self._runner.stack(run.uid)):
            self._blocked_in[run.uid] = place = stack[-1].filename, stack[-1].name
            if place == before and (text := blocking_warning(stack)) and text not in run.header.warnings:
                self._commit(run, Commit(fields=headers.warning_fields("blocking", text)))

    def _owns(self, task: Task[Any]) -> bool:
        return self._tasks.get(task.run_queue, {}).get(task.entry.id) is task

    def _drop(self, task: Task[Any]) -> None:
        run_queue = task.run_queue
        self._freed[run_queue] = task.run
        del self._tasks[run_queue][task.entry.id]
        self._bytes[run_queue] -= len(task.entry.body)
        if not self._tasks[run_queue]:
            del self._tasks[run_queue], self._bytes[run_queue]


def _with_sealed(run: ServedRun, queue: Queue, entry: Entry, message: Record) -> Entry:
    """A take looks for a task's result and attempts only in Redis. A sealed result is on a page that is not there."""
    if entry.result_page or message.turn.position.length >= run.header.sealed_below:
        return entry
    has_result = evidence.find(run.store, run.uid, [record_key(TASK_RESULTS[queue], message.turn.request_id)])
    return entry._replace(result_page=evidence.NO_PAGE if has_result else b"", has_attempts=b"1")


def _keys_of_tool_steps(task: Task[Any]) -> Iterator[str]:
    for step in (each.step for each in task.attempts):
        if step and step.kind == "tool":
            call = ids.step_id(task.message.turn.request_id, step.key)
            yield from (record_key(Called, call), record_key(Returned, call))
