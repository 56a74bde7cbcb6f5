"""The worker loop's side of steps: admitting them, committing them, and watching for what they wait for.

A turn's coroutine hands a step in from the run's thread, and waits. Each round, the loop deals with all that were
handed in, with one commit for each run, and then lets their coroutines go on. `workers/model/steps.py` is the
turn's side.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any

from msgspec.structs import replace

from bus.commit import Receipt
from bus.commit_plan import Commit
from bus.queue.consumer import Consumer
from bus.storage import evidence
from bus.storage.holds import find_holds
from contracts.records import Attempted, Called, Embedded, Record, Returned, next_number, record_key
from workers.loop.admission import Admission
from workers.loop.attempt import commit_of
from workers.loop.committer import Committer
from workers.loop.parts import bytes_of, parts
from workers.loop.served_run import ServedRun
from workers.loop.task import StepTask, Task
from workers.loop.threads import TaskRunner

_LOOK_S = 2

Answer = tuple[StepTask, bool]
Chains = dict[Task[Any], list[Record]]  # Each turn's new records, in order.


class StepScheduler:
    """`owns` says whether a turn is still in this worker's hands."""

    def __init__(
        self,
        consumer: Consumer,
        admission: Admission,
        commit: Committer,
        runner: TaskRunner,
        *,
        owns: Callable[[Task[Any]], bool],
        clock: Callable[[], float],
        jitter: Callable[[], float],
        wake_loop: Callable[[], None],
    ) -> None:
        self.clock = clock
        self._consumer, self._admission, self._commit, self._runner = consumer, admission, commit, runner
        self._owns, self._jitter, self._wake_loop = owns, jitter, wake_loop
        self._unadmitted, self._ended, self._waiting = deque[StepTask](), deque[StepTask](), deque[StepTask]()
        self._look_at = -inf

    async def admit(self, step: StepTask) -> bool:
        return self._admission.admit_at_once(step) or await self._hand_in(step, self._unadmitted)

    async def record(self, step: StepTask) -> bool:
        return await self._hand_in(step, self._ended)

    async def wait(self, step: StepTask, seconds: float) -> bool:
        self._admission.throttles[step.run_queue].running.discard(step.turn)
        step.start_at = self.clock() + seconds
        waiter = self._hand_in(step, self._waiting)
        if step.awaited:
            self.look_again()  # The result may be there already.
        return await waiter

    def release(self, step: StepTask, *, to_its_turn: bool = False) -> None:
        running = self._admission.throttles[step.run_queue].running
        if to_its_turn:
            running.add(step.turn)
        running.discard(step)

    def look_again(self) -> None:
        """Some tool step may have news. Any thread may call this."""
        self._look_at = -inf
        self._wake_loop()

    def next_time(self) -> float:
        """When a step is due, if nothing else happens."""
        starts = map(self._admission.start_time, list(self._unadmitted))
        return min([*starts, *(step.start_at for step in list(self._waiting))], default=inf)

    def advance(self) -> None:
        if not (self._ended or self._unadmitted or self._waiting):
            return
        by_run = defaultdict[str, list[Answer]](list)
        try:
            for answers in (self._recorded, self._admitted, self._waited):
                for step, goes_on in answers():
                    by_run[step.run.uid].append((step, goes_on))
        finally:
            for uid, answered in by_run.items():
                self._runner.start(uid, [partial(self._answer, answered)])

    def _hand_in(self, step: StepTask, to: deque[StepTask]) -> "asyncio.Future[bool]":
        step.waiter = asyncio.get_running_loop().create_future()
        to.append(step)
        self._wake_loop()
        return step.waiter

    async def _answer(self, answers: Iterable[Answer]) -> None:
        """This runs in the run's thread."""
        for step, goes_on in answers:
            if step.waiter.done():
                self.release(step)
            else:
                step.waiter.set_result(goes_on)

    def _sift(self, steps: deque[StepTask], answer: Callable[[StepTask], bool | None]) -> Iterator[Answer]:
        """Those that get no answer stay, unless their coroutines are gone."""
        for _ in range(len(steps)):
            is_awaited = self._owns((step := steps[0]).turn) and not step.waiter.done()
            goes_on = answer(step) if is_awaited else None
            steps.popleft()
            if goes_on is not None:
                yield step, goes_on
            elif is_awaited:
                steps.append(step)

    def _admitted(self) -> Iterator[Answer]:
        answers = {"start": True, "drop": False, "wait": None}
        return self._sift(
            self._unadmitted, lambda step: answers[self._admission.admit(step, just_taken=False)]
        )

    def _waited(self) -> Iterator[Answer]:
        now = self.clock()
        with_news = self._look(now) if self._waiting and now >= self._look_at else set()

        def answer(step: StepTask) -> bool | None:
            is_over = step in with_news or now >= step.start_at
            return (is_over or None) if self._admission.is_wanted(step) else False

        return self._sift(self._waiting, answer)

    def _look(self, now: float) -> set[StepTask]:
        """The steps whose calls have a result now, or have gained or lost a hold."""
        self._look_at, with_news = now + _LOOK_S, set()
        for run, steps in _by_run(step for step in list(self._waiting) if step.awaited).items():
            calls = [step.awaited for step in steps]
            results = evidence.find(run.store, run.uid, (record_key(Returned, call) for call in calls))
            holds = (
                find_holds(run.store, run.uid, calls) if len(results) < len(calls) else [None] * len(calls)
            )
            for step, hold in zip(steps, holds, strict=True):
                if result := results.get(record_key(Returned, step.awaited)):
                    step.turn.tool_records[result.key] = result
                    step.turn.stand_on([result.key])
                if result or hold != step.hold:
                    step.hold = hold
                    with_news.add(step)
        return with_news

    def _recorded(self) -> Iterator[Answer]:
        ended = (self._ended.popleft() for _ in range(len(self._ended)))
        for part in parts(ended, lambda step: bytes_of(step.outcome, step.extra)):
            yield from self._record(part)

    def _record(self, ended: Sequence[StepTask]) -> Iterator[Answer]:
        groups = _by_run(step for step in ended if self._owns(step.turn))
        merged = {run: self._merged(steps) for run, steps in groups.items()}
        try:
            receipts = self._commit.each([(run, work) for run, (work, _) in merged.items()])
        except Exception:
            yield from ((step, False) for steps in groups.values() for step in steps)
            raise
        for (run, (work, chains)), receipt in zip(merged.items(), receipts, strict=True):
            going_on = self._going_on(run, chains, receipt)
            held = {hold.request_id for hold in work.holds}
            for step in groups[run]:
                yield step, step.turn in going_on and step.message.turn.request_id not in held

    def _merged(self, steps: Sequence[StepTask]) -> tuple[Commit, Chains]:
        """One commit for the steps of a run. A turn's records count only if the first has a number that is free."""
        work, chains = Commit(queue="model", steps_only=True), Chains()
        numbers = {step.turn: next_number(step.attempts) - 1 for step in steps}
        throttle, at, now = self._admission.throttles[steps[0].run_queue], round(time.time(), 4), self.clock()
        for step in steps:
            own = commit_of(step, throttle, now=now, jitter=self._jitter)
            chain = chains.setdefault(step.turn, [])
            step.has_slot, duration_ms = False, round(1000 * (step.ended - step.began), 3)
            for record in own.messages:
                if isinstance(record, Attempted):
                    numbers[step.turn] += 1
                    chain.append(replace(record, number=numbers[step.turn], at=at, duration_ms=duration_ms))
                elif isinstance(record, Record):
                    (work.messages if isinstance(record, Embedded) else chain).append(replace(record, at=at))
            for part in (own, step.extra) if step.extra else (own,):
                work.add(part)
        for turn, chain in chains.items():
            work.kept.append(turn.entry)
            work.messages += chain[:1]
            work.derived |= {chain[0].key: chain[1:]} if len(chain) > 1 else {}
        return work, chains

    def _going_on(self, run: ServedRun, chains: Chains, receipt: Receipt) -> set[Task[Any]]:
        """The turns whose records went in and that are still ours. Any other starts again from what is on record."""
        if receipt.standing is None:
            return set()
        (header, basis, claims), going_on = receipt.standing, set()
        is_same_code = header is not None and header.generation == run.header.generation
        run.header = header if header and is_same_code else run.header
        stored = {record.key: record for record in (*receipt.recorded, *receipt.repeated)}
        for turn, chain in chains.items():
            if chain and getattr(stored.get(chain[0].key), "token", None) != turn.token:
                continue
            turn.attempts += (record for record in chain if isinstance(record, Attempted))
            # After a lost reply, the receipt has only the chain's first record.
            turn.tool_records |= {it.key: stored.get(it.key, it) for it in chain if isinstance(it, Called)}
            if (claim := claims.get(turn.entry.request)) is not None:
                # What follows stands on these records.
                turn.entry = turn.entry._replace(basis=basis, deaths=0)
            if is_same_code and claim == self._consumer.claim_on(turn.entry):
                going_on.add(turn)
        return going_on


def _by_run(steps: Iterable[StepTask]) -> dict[ServedRun, list[StepTask]]:
    groups = defaultdict(list)
    for step in steps:
        groups[step.run].append(step)
    return groups
