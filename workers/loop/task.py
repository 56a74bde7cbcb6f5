"""A task is one request that may take long, such as a call to a model or a tool. A handler does the work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, NamedTuple

from bus.commit_plan import Commit
from bus.queue.consumer import Entry
from contracts.records import STARTED, Attempted, Exchange, Queue, Record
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
    allow: gives the running attempt that many seconds from now, in place of what it had left.

    The fields after those belong to the scheduler.
    """

    run: ServedRun
    queue: Queue
    entry: Entry
    message: Asked
    attempts: list[Attempted]
    token: str
    deliver_late: Callable[[Record], None]
    allow: Callable[[float], None] = untimed

    start_at: float = -inf  # The next attempt waits at least until then.
    has_slot: bool = False  # Whether the next attempt has booked its place under the rate limit.
    failures: FailureStreak = field(default_factory=FailureStreak)
    timed_since: float | None = None  # It is set only while an attempt runs.
    allowed_s: float = inf
    began: float = 0
    ended: float = 0
    outcome: Commit | BaseException | None = None  # It is None if the attempt was no longer wanted.

    @property
    def run_queue(self) -> RunQueue:
        return self.run.uid, self.queue

    @property
    def has_intent(self) -> bool:
        """Whether it has recorded that a `once` tool is starting. To stop now would leave that in doubt."""
        last = self.attempts[-1:]
        return bool(last) and (last[0].verdict, last[0].token) == (STARTED, self.token)

    def attempt(
        self, verdict: str, code: str | None, detail: str = "", *, exchange: Exchange | None = None
    ) -> Attempted:
        return Attempted(
            turn=self.message.turn,
            queue=self.queue,
            number=len(self.attempts) + 1,
            token=self.token,
            verdict=verdict,
            code=code,
            detail=stored_text(detail),
            exchange=exchange,
        )


class Handler(NamedTuple):
    """What a role does with one queue. Either form of `handle` returns a `Commit`.

    For a batch of messages it is `handle(run, messages)`. For a task it is `await handle(task)`, which gets
    `timeout_s(task)` seconds.
    """

    handle: Callable[..., Any]
    timeout_s: Callable[[Task[Any]], float] = lambda _: 0
