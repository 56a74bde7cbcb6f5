"""One run through a turn's policy, from the top: answering its steps from the records, and taking new ones.

A step's outcome is committed before the policy sees it, and the coroutine stays alive meanwhile. The turn **stops**
if its run pauses, if a step is held, or if all that it waits for is a person or a timer. Its calls in flight are
recorded first, and then the policy is cancelled. Later, it starts from the top again.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from hashlib import sha256
from math import inf
from typing import Any, NoReturn, TypeVar

from msgspec import UNSET, UnsetType

from bus.commit_plan import Commit, Parked
from bus.storage import headers
from bus.storage.shared_texts import SharedTexts
from contracts.errors import InvalidInput, ModelRefused, Rejected
from contracts.holds import PASSABLE, Hold, hold_id
from contracts.records import OK, Attempted, Decided, Observed
from contracts.steps import Step, StepKind
from workers.loop.attempt import attempt
from workers.loop.failures import failed
from workers.loop.task import Handler, StepTask, Task
from workers.redaction import stored_text

T = TypeVar("T")
Job = Callable[[StepTask], Awaitable[Commit]]

# A turn is idle once it has begun no step for this long. Other branches of its code may still be on their way.
IDLE_S = 0.1
_IDLE_ROUNDS = 100
MOST_STEP_BYTES = 32 << 20


class Steps:
    """`stopped` is set once the turn has stopped, to what its handler must commit.

    unused: the steps on record that the policy has not asked for again yet, by key.
    other_turns: the replies that the cache has read for this turn, by their turns and their requests.
    """

    def __init__(self, task: Task[Observed]) -> None:
        self.task, self.turn = task, task.message.turn
        self.texts = SharedTexts()
        self.stopped: Commit | None = None
        self.is_closed = False
        self.unused = _outcomes(task.attempts)
        self.other_turns: dict[str, dict[str, Attempted | Decided]] = {}
        self._count = len(self.unused)
        self._occurrences = Counter[bytes]()
        self._warnings: dict[str, object] = {}
        self._slots = _slots(task)
        # Each step that is under way is either busy or dormant, and some of the busy ones are in flight.
        self._busy: set[object] = set()
        self._dormant: dict[object, tuple[str, float]] = {}
        self._in_flight = 0
        self._changed: list[asyncio.Future[None]] = []
        self._doubts: list[asyncio.Future[bool]] = []
        self._idling: asyncio.Future[None] | None = None

    async def run(self, policy: Awaitable[T]) -> T:
        """What the policy returns. If the turn has `stopped`, then whatever this gives or raises means nothing."""
        job = asyncio.ensure_future(policy)
        job.add_done_callback(self._note_end)
        try:
            while not (job.done() or self.stopped):
                await self._change()
            self.is_closed = True
            await self._calls_to_end()
            if not job.done():
                raise asyncio.CancelledError
            return job.result()
        finally:
            self.is_closed = True
            waiters = map(_waiter_of, (*self._busy, *self._dormant))
            for pending in filter(None, (job, self._idling, *self._doubts, *waiters)):
                pending.cancel()

    def key(self, kind: StepKind, *parts: str | bytes) -> str:
        """Calls that run side by side get the same keys in any order, unless their inputs are equal."""
        digest = sha256(kind.encode())
        for part in parts:
            digest.update(b"\0" + (part if isinstance(part, bytes) else part.encode(errors="replace")))
        return sha256(b"%b %d" % (subject := digest.digest(), self.occurrence(subject))).hexdigest()[:16]

    def occurrence(self, subject: bytes) -> int:
        """Counts one more of it, and returns how many the turn has had."""
        self._occurrences[subject] += 1
        return self._occurrences[subject]

    def replayed(self, key: str) -> Attempted | None:
        if record := self.unused.pop(key, None):
            self._settle_doubts()
        return record

    async def left_over(self, fits: Callable[[Step], bool]) -> Step | None:
        """The first unused step that `fits`, once it is clear that no other branch of the policy will ask for it."""
        while found := next((it.step for it in self.unused.values() if it.step and fits(it.step)), None):
            self._doubts.append(doubt := asyncio.get_running_loop().create_future())
            with self.dormant(doubt):
                if await doubt:
                    return found
        return None

    async def call(self, job: Job, about: Step | UnsetType = UNSET) -> Attempted | Decided:
        """Call a model within the run's limits, again if it is away, and record what `job` made of its reply.

        If that is the turn's Decision, it is not committed here, since the handler is about to do that.
        """
        step, service = StepTask.of(self.task, about), self.task.steps
        handler = Handler(job, lambda _: self.task.run.header.limits.call_timeout_s)
        await self._require_room()
        with self.busy(step):
            async with self._slots:
                while True:
                    await self.require(not self.stopped and await service.admit(step))
                    with self._flying(step):
                        step.began = service.clock()
                        step.outcome = outcome = await attempt(step, handler, service.clock)
                        step.ended = service.clock()
                        if isinstance(outcome, asyncio.CancelledError):
                            self._warn_of_cancelling()
                            raise outcome
                        record = outcome.messages[0] if isinstance(outcome, Commit) else None
                        if isinstance(record, Decided):
                            service.release(step, to_its_turn=True)
                            self.task.began = step.began
                            return record
                        goes_on = await self._commit(step)
                    await self.require(goes_on)
                    if isinstance(record, Attempted):
                        return record

    async def record(self, step: StepTask, work: Commit) -> None:
        """Commit what a step that calls no model has to say."""
        await (self._require_room() if work.messages else self.require(True))
        with self.busy(step), self._flying(step):
            step.outcome = work
            goes_on = await self._commit(step)
        await self.require(goes_on)

    async def wait(self, step: StepTask, seconds: float) -> None:
        await self.require(not self.stopped and await self.task.steps.wait(step, seconds))

    async def require(self, may_go_on: bool) -> None:
        if self.stopped or self.is_closed or not may_go_on:
            await self.stop(Commit())

    async def stop(self, work: Commit) -> NoReturn:
        """The calls in flight end first, since this error may make the policy cancel them."""
        if self.stopped:
            # Code that swallows the error and tries again must not block the thread.
            await asyncio.sleep(0.01)
        elif not self.is_closed:
            self.stopped = work
            self._note_change()
        await self._calls_to_end()
        raise asyncio.CancelledError

    async def hold_on_error(self, check: Callable[[], None]) -> None:
        """The policy never sees such an error, since it might swallow it and go on without its model."""
        try:
            check()
        except InvalidInput as error:
            refusal = ModelRefused(error.code, error.message)
            await self.stop(failed(self.task.run.header, refusal, self.turn.request_id))

    def warn(self, topic: str, text: str) -> None:
        self._warnings |= headers.warning_fields(topic, stored_text(text))

    def finished(self, work: Commit) -> Commit:
        """`work`, with the texts and warnings that no step has committed."""
        work.texts += self.texts.unsent
        work.fields |= self._warnings
        self.texts.unsent, self._warnings = [], {}
        return work

    @contextmanager
    def busy(self, step: object) -> Iterator[None]:
        """While a step is under way, the time allowed to the policy's own code does not run."""
        self._busy.add(step)
        self._note_activity()
        try:
            yield
        finally:
            self._busy.discard(step)
            self._note_activity()

    @contextmanager
    def dormant(self, step: object, *, awaited: str = "", until: float = inf) -> Iterator[None]:
        """The step waits for the `awaited` call, or `until` a time, and the turn may be parked meanwhile."""
        self._dormant[step] = awaited, until
        self._note_activity()
        try:
            yield
        finally:
            del self._dormant[step]
            self._note_activity()

    @contextmanager
    def _flying(self, step: StepTask) -> Iterator[None]:
        self._in_flight += 1
        try:
            yield
        except asyncio.CancelledError:
            self.task.steps.release(step)
            raise
        finally:
            self._in_flight -= 1
            if self.stopped or self.is_closed:
                self._note_change()

    async def _commit(self, step: StepTask) -> bool:
        step.extra = self.finished(Commit())
        return await self.task.steps.record(step)

    async def _require_room(self) -> None:
        await self.require(True)
        self._count += 1
        if self._count > (most := self.task.run.header.limits.steps_per_turn):
            hold = Hold(
                id=hold_id(self.task.run.uid, "too_many_steps"),
                kind="budget",
                error_class=Rejected.error_class,
                code="too_many_steps",
                message=f"{self.turn.actor_id} has taken {most:,} steps in one turn, so its policy may be in an "
                "endless loop. Mend that, or raise limits.steps_per_turn.",
                request_id=self.turn.request_id,
            )
            await self.stop(Commit(holds=[hold]))

    def _warn_of_cancelling(self) -> None:
        if not (self.stopped or self.is_closed):
            self.warn(
                "cancelled",
                f"The policy of {self.turn.actor_id} cancelled a request to a model in flight. It may be billed, "
                "but it is neither recorded nor counted. To bound a request's time, use limits.call_timeout_s.",
            )

    def _note_activity(self) -> None:
        if self._idling:
            self._idling.cancel()
            self._idling = None
        if self.is_closed:
            return
        self.task.allow(inf if self._busy or self._dormant else self.task.run.header.limits.call_timeout_s)
        if self._dormant and not self._busy:
            self._idling = asyncio.ensure_future(self._once_idle())

    async def _once_idle(self) -> None:
        for _ in range(_IDLE_ROUNDS):  # On a busy event loop, time alone says little.
            await asyncio.sleep(0)
        await asyncio.sleep(IDLE_S)
        if self._doubts:
            self._settle_doubts(first_is_sure=True)
        elif not self.stopped:
            awaited = [call for call, _ in self._dormant.values() if call]
            seconds = min(until for _, until in self._dormant.values()) - self.task.steps.clock()
            self.stopped = Commit(
                parked=[Parked(self.turn.request_id, awaited, None if seconds == inf else seconds)]
            )
            self._note_change()

    def _settle_doubts(self, *, first_is_sure: bool = False) -> None:
        doubts, self._doubts = [doubt for doubt in self._doubts if not doubt.done()], []
        for doubt in doubts:
            doubt.set_result(first_is_sure and doubt is doubts[0])

    async def _calls_to_end(self) -> None:
        while self._in_flight:
            await self._change()

    def _change(self) -> Awaitable[None]:
        self._changed.append(asyncio.get_running_loop().create_future())
        return self._changed[-1]

    def _note_end(self, job: asyncio.Future[Any]) -> None:
        if not job.cancelled():
            job.exception()  # Otherwise asyncio logs the error of a turn that has stopped.
        self._note_change()

    def _note_change(self) -> None:
        waiting, self._changed = self._changed, []
        for future in waiting:
            if not future.done():
                future.set_result(None)


def require_small(data: bytes, what: str) -> bytes:
    if len(data) > MOST_STEP_BYTES:
        raise InvalidInput(
            "step_too_large",
            f"{what} takes {len(data):,} bytes, and the limit is {MOST_STEP_BYTES:,}. Split it.",
        )
    return data


def _outcomes(attempts: list[Attempted]) -> dict[str, Attempted]:
    """By key, the records that answer a step. The built-in policy's have no key, and count up from 0."""
    found: dict[str, Attempted] = {}
    for record in attempts:
        is_reply = record.exchange is not None and record.code not in PASSABLE
        if (record.verdict == OK or is_reply) and not (record.step and record.step.kind == "embed"):
            found.setdefault(record.step.key if record.step else str(len(found)), record)
    return found


def _slots(task: Task[Observed]) -> AbstractAsyncContextManager[Any]:
    """The queue lets no more turns begin than `concurrency`, so only what they leave is for steps side by side."""
    concurrency = task.run.header.limits.concurrency
    return (
        asyncio.Semaphore(max(1, concurrency // len(task.run.spec.agents))) if concurrency else nullcontext()
    )


def _waiter_of(step: object) -> "asyncio.Future[bool] | None":
    return getattr(step, "waiter", None)
