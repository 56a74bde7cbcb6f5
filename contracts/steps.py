"""What a turn leaves behind besides its Decision: its steps, which are evidence, and its notes and state."""

from typing import Any, Literal

from contracts.encoding import Strict

StepKind = Literal["ask", "embed", "http", "tool", "sleep"]


class Items(Strict, frozen=True, array_like=True):
    """A list whose beginning is stored apart, so that the prompts of a growing chat can share it.

    earlier: the key of a text that holds the `Items` before these.
    last: each is JSON, or the key of a text that holds it.
    """

    earlier: str | None
    last: list[str]


class Step(Strict, frozen=True, kw_only=True, omit_defaults=True):
    """What a policy asked for in mid-turn. What came back from a model is in the record's `Exchange`.

    key: a hash of the input, and of how often that input has occurred in the turn.
    options: the query of the model's URI, with which an interview asks the same model.
    input: the fields of the request. Each that is no list is JSON, or the key of a text that holds it.
    until: when a timer ends, in seconds since 1970.
    status, content_type: those of an HTTP reply.
    """

    key: str
    kind: StepKind
    name: str = ""
    model: str = ""
    options: str = ""
    input: dict[str, str | Items] = {}  # noqa: RUF012 (msgspec copies it)
    until: float = 0
    status: int = 0
    content_type: str = ""


class StateChange(Strict, frozen=True, omit_defaults=True):
    """How a turn changed its agent's state. A list that only grew is `extended`, so a chat costs linear space."""

    extended: dict[str, list[Any]] = {}  # noqa: RUF012
    removed: tuple[str, ...] = ()
    set: dict[str, Any] = {}  # noqa: RUF012

    def apply(self, state: dict[str, Any]) -> None:
        for key in self.removed:
            del state[key]
        for key, items in self.extended.items():
            state[key] += items
        state.update(self.set)


class Kept(Strict, frozen=True, omit_defaults=True):
    """What an agent keeps from a turn. It travels with the Decision, and enters the log with it."""

    notes: tuple[str, ...] = ()
    state: StateChange | None = None
