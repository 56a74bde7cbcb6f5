"""A task is one request that may take long, such as a call to a model or a tool. A handler does the work."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, NamedTuple, Protocol

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.queue.consumer import Entry
from bus.storage import evidence
from contracts.holds import Hold
from contracts.records import STARTED, Attempted, Exchange, Observed, Queue, Record, next_number
from contracts.steps import Step
from workers.loop.backoff import FailureStreak
from workers.loop.served_run import Asked, ServedRun
from workers.redaction import stored_text

RunQueue = tuple[str, Queue]  # A run's uid, and one of its queues.


def untimed(_seconds: float) -> None:
    """Stands in for `Task.allow` between attempts, when there is no timeout to extend."""


@dataclass(eq=False)
class Task(Generic[Asked]):
    """One task, from when a worker takes it until its result is committed.

    attempts: those recorded so far, by any worker. A handler that returns just one more is called again.
    token: marks the attempts that this worker made since it took the task.
    deliver_late: records a result that came after the handler had given up on it. Any thread may call it.
    steps: where a turn hands in its steps.
    allow: gives the running attempt that many seconds from now, in place of what it had left.
    prepared: what the handler's `prepare` gave.
    tool_records: the calls and results of a turn's tool steps, by their keys.

    The fields after those belong to the scheduler.
    """

    run: ServedRun
    queue: Queue
    entry: Entry
    message: Asked
    attempts: list[Attempted]
    token: str
    deliver_late: Callable[[Record], None]
    steps: "StepService"
    allow: Callable[[float], None] = untimed
    prepared: Any = None
    tool_records: dict[str, Record] = field(default_factory=dict)

    start_at: float = -inf  # The next attempt waits at least until then.
    recorded_at: float = -inf  # When this worker last committed an attempt.
    has_slot: bool = False  # Whether the next attempt has booked its place under the rate limit.
    failures: FailureStreak = field(default_factory=FailureStreak)
    timed_since: float | None = None  # It is set only while an attempt runs.
    allowed_s: float = inf
    began: float = 0.0
    ended: float = 0.0
    outcome: Commit | BaseException | None = None  # It is None if the attempt was no longer wanted.

    @property
    def run_queue(self) -> RunQueue:
        return self.run.uid, self.queue

    @property
    def has_intent(self) -> bool:
        """Whether it has recorded that a `once` tool is starting. To stop now would leave that in doubt."""
        last = self.attempts[-1:]
        return bool(last) and (last[0].verdict, last[0].token) == (STARTED, self.token)

    def stand_on(self, record_keys: Sequence[str]) -> None:
        """It has read these records since it was taken. If a rollback forgets one, its work must not count."""
        basis = evidence.basis_with(self.run.store, self.run.uid, self.entry.basis, record_keys)
        self.entry = self.entry._replace(basis=basis)

    def attempt(
        self, verdict: str, code: str | None, detail: str = "", *, exchange: Exchange | None = None
    ) -> Attempted:
        return Attempted(
            turn=self.message.turn,
            queue=self.queue,
            number=next_number(self.attempts),
            token=self.token,
            verdict=verdict,
            code=code,
            detail=detail and stored_text(detail),
            exchange=exchange,
        )


@dataclass(eq=False, kw_only=True)
class StepTask(Task[Observed]):
    """One step of the task `turn`. It is admitted, timed and retried as a task is, while its turn stays alive.

    about: what its records say was asked. The built-in policy's records need none.
    extra: the texts and warnings to commit with its next record.
    awaited, hold: the id of the tool call that it waits for, and that call's hold.
    waiter: what its coroutine waits for while the scheduler has it.
    """

    turn: Task[Observed]
    about: Step | UnsetType = UNSET
    extra: Commit | None = None
    awaited: str = ""
    hold: Hold | None = None
    waiter: "asyncio.Future[bool]" = field(init=False)

    @classmethod
    def of(cls, turn: Task[Observed], about: Step | UnsetType = UNSET) -> "StepTask":
        shared = turn.run, turn.queue, turn.entry, turn.message, turn.attempts, turn.token
        return cls(*shared, turn.deliver_late, turn.steps, turn=turn, about=about)

    def attempt(
        self, verdict: str, code: str | None, detail: str = "", *, exchange: Exchange | None = None
    ) -> Attempted:
        return replace(super().attempt(verdict, code, detail, exchange=exchange), step=self.about)


class StepService(Protocol):
    """Each method is called in the run's thread. False means that the turn must stop here."""

    clock: Callable[[], float]

    async def admit(self, step: StepTask) -> bool:
        """Wait until the step may call its model."""

    async def record(self, step: StepTask) -> bool:
        """Commit the step's `outcome`."""

    async def wait(self, step: StepTask, seconds: float) -> bool:
        """Wait that long, or until the `awaited` call has a result, or gains or loses a hold."""

    def release(self, step: StepTask, *, to_its_turn: bool = False) -> None:
        """The step will record nothing: it was cancelled, or its outcome is its turn's result."""


class Handler(NamedTuple):
    """What a role does with one queue. Either form of `handle` returns a `Commit`.

    For a batch of messages it is `handle(run, messages)`. For a task it is `await handle(task)`, which gets
    `timeout_s(task)` seconds. Before that, `prepare(task)` may read from the store.
    """

    handle: Callable[..., Any]
    timeout_s: Callable[[Task[Any]], float] = lambda _: 0
    prepare: Callable[[Task[Any]], Any] = lambda _: None
