"""What travels on the bus. `routes.py` says where each message goes.

A `Record` is one stage of one request: Observed, Decided, Called, Returned or Answered. The same bytes serve
three ends: they prevent a repeat, they are the evidence in a trace, and they are the message to the next stage.
So a repeat cannot differ from the first result.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, UnsetType

from contracts.encoding import Strict, Versioned
from contracts.log import Page, Position
from contracts.messages import Decision, Observation, ToolCall, ToolResult
from contracts.steps import Kept, Step

Queue = Literal["agent", "model", "executor", "tools", "registrar"]

# These verdicts are not errors. The first is the intent to run a `once` tool, and the others are a person's.
STARTED, APPROVED, RETRY, DONE = "started", "approved", "retry", "done"
OK = "ok"  # A step has its outcome, or has called its tool or set its timer.


class Envelope(Versioned, frozen=True, kw_only=True, tag_field="stage", tag=str.lower):
    """Anything that is sent on a queue. Its class name is stored as its `stage`."""


class Wake(Envelope, frozen=True, kw_only=True):
    """Asks the agent role to observe for all agents that are due, or for those in `actors`. Safe to repeat.

    page: the log's page that ends at `position`, if it is small. It only saves a read.
    """

    position: Position | None = None
    actors: tuple[str, ...] | None = None
    page: Page | None = None


class Close(Envelope, frozen=True, kw_only=True):
    """Tells the executor that no call may be coming, so it should admit input and end the tick. Safe to repeat."""


class Continue(Envelope, frozen=True, kw_only=True):
    """Asks the agent role to send these parked turns to the model queue again. Only Lua sends it. Safe to repeat."""

    turns: tuple[str, ...]


class TurnInfo(Strict, frozen=True, array_like=True, gc=False):
    """Whose request this is, and which log the agent saw. `roster` counts a lockstep tick's turns, or is 0."""

    request_id: str
    actor_id: str
    tick: int
    world_revision: int
    position: Position
    roster: int


class Record(Envelope, frozen=True, kw_only=True):
    """`at` is when the stage ended, in seconds since 1970. A batch's duration is shared out evenly."""

    operation: ClassVar[str]

    turn: TurnInfo
    at: float = 0.0
    duration_ms: float = 0.0

    @property
    def key(self) -> str:
        return record_key(type(self), self.turn.request_id)

    @property
    def outcome(self) -> tuple[str, str | None]:
        """A word for how the stage went, and its error code."""
        return "ok", None


class Observed(Record, frozen=True, kw_only=True):
    """An Observation, without its instructions and tools. Those are stored once, in the spec of `generation`.

    withheld: the world's actions that are not available to the agent on this turn.
    has_state: the agent has a state, which its policy must read from the log.
    """

    operation = "observe"

    observation: Observation
    generation: int
    withheld: tuple[str, ...] | UnsetType = UNSET
    has_state: bool | UnsetType = UNSET


class Exchange(Strict, frozen=True, kw_only=True):
    """One request to a language model and its reply. `system` is the key of the chat's first message.

    The chat is here only for the built-in policy. Any other request is in the record's `Step`.

    request: the key by which the reply cache finds it.
    cached_from: the turn whose reply this is a copy of. A copy has no tokens and no cost.
    """

    system: str | None
    chat: list[dict[str, str]]
    reply: str
    reasoning: str | UnsetType = UNSET
    tokens_in: int
    tokens_out: int
    cost_usd: float
    request: str | UnsetType = UNSET
    cached_from: str | UnsetType = UNSET


class Attempted(Record, frozen=True, kw_only=True):
    """A try at a task that did not complete it, or at one of a turn's steps. They are numbered from 1 on each queue.

    verdict: the class of its error, `started`, `ok` or a person's answer.
    """

    operation = "attempt"

    queue: Queue
    number: int
    token: str
    verdict: str
    code: str | None = None
    detail: str = ""
    exchange: Exchange | None = None
    step: Step | UnsetType = UNSET

    @property
    def key(self) -> str:
        return attempt_key(self.queue, self.number, self.turn.request_id)

    @property
    def outcome(self) -> tuple[str, str | None]:
        return self.verdict, self.code


class Embedded(Record, frozen=True, kw_only=True):
    """A vector, as 32-bit floats. `subject` is a hash of the agent, the model and the text, so later turns find it."""

    operation = "embed"

    subject: str
    vector: bytes

    @property
    def key(self) -> str:
        return record_key(Embedded, self.subject)


class Decided(Record, frozen=True, kw_only=True):
    """A policy's Decision. If there is none, the agent passes.

    why_passed: the code of the hold that a person answered with a pass. Without it, the replies stayed invalid.
    unused: the keys of steps on record that the policy did not ask for again after a restart.
    """

    operation = "decide"

    decision: Decision | None
    exchange: Exchange | None = None
    why_passed: str | UnsetType = UNSET
    kept: Kept | UnsetType = UNSET
    unused: tuple[str, ...] | UnsetType = UNSET

    @property
    def outcome(self) -> tuple[str, str | None]:
        return ("ok", None) if self.decision else ("passed", self.why_passed or "invalid_replies")


class Called(Record, frozen=True, kw_only=True):
    """A ToolCall. `route` says who answers it. A pass is a call too, so that a tick's roster can be complete."""

    operation = "call"

    call: ToolCall
    route: Literal["world", "outside", "registrar", "pass"] = "world"
    kept: Kept | UnsetType = UNSET


class Returned(Record, frozen=True, kw_only=True):
    """What came of a call to an outside tool, on its way into the log or back to the turn whose step it was."""

    operation = "tool"

    call: ToolCall
    status: Literal["ok", "rejected", "failed"]
    code: str | None = None
    detail: str = ""
    value: Any = None
    kept: Kept | UnsetType = UNSET

    @property
    def outcome(self) -> tuple[str, str | None]:
        return self.status, self.code


class Answered(Record, frozen=True, kw_only=True):
    """The executor's answer. Its events took the log from the length `events[0]` to `events[1]`.

    It is sent nowhere: the agent reads the result from the log, as it does everything else.
    """

    operation = "execute"

    result: ToolResult
    events: tuple[int, int]

    @property
    def outcome(self) -> tuple[str, str | None]:
        return self.result.status, self.result.code


class Input(Versioned, frozen=True, kw_only=True):
    """An action from outside the run. A message is the action `send_message`."""

    actor_id: str
    action: str
    arguments: dict[str, Any]
    key: str = ""


Message = Wake | Close | Continue | Observed | Attempted | Embedded | Decided | Called | Returned | Answered
MESSAGES: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


def record_key(stage: type[Record], request_id: str) -> str:
    return f"{stage.operation}:{request_id}"


def next_number(attempts: Sequence[Attempted]) -> int:
    """It does not count them, since a rollback may have forgotten one that a later one followed."""
    return attempts[-1].number + 1 if attempts else 1


def attempt_key(queue: Queue, number: int, request_id: str) -> str:
    return f"{queue}.{number}:{request_id}"
