"""What a role gives the loop, and what the loop gives a handler of slow calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from contracts.envelopes import Attempted, Envelope, Exchange, Queue, Record
from workers.redaction import stored_text
from workers.served import Asked, ServedRun


def untimed(_seconds: float) -> None:
    """`Errand.allow` while no attempt runs."""


@dataclass(eq=False)
class Errand(Generic[Asked]):
    """One slow call, in one worker's hands.

    attempts: those recorded so far, by any worker. If the handler returns one more and neither a result nor
        a hold, it is called again.
    token: marks the attempts that were made in these hands.
    deliver_late: records a result that came after the handler had given up on it. Any thread may call it.
    allow: gives the running attempt that many seconds from now, in place of what it had left.
    """

    run: ServedRun
    queue: Queue
    message: Asked
    attempts: list[Attempted]
    token: str
    deliver_late: Callable[[Record], None]
    allow: Callable[[float], None] = untimed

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


class Duty(NamedTuple):
    """A handler and the messages that it takes.

    It is `handler(run, messages)`, or on a queue of slow calls `await handler(errand)` within
    `timeout_s(errand)`. Either returns what to commit.
    """

    handler: Callable[..., Any]
    takes: tuple[type[Envelope], ...]
    timeout_s: Callable[[Errand[Any]], float] = lambda _: 0
