"""The six classes of error. The class decides what happens next; `code` names the finer cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from inspect import unwrap
from typing import ClassVar

# The run's sealed part cannot be read just now. Nothing is lost if the store comes back or the file is restored.
SEGMENT_ERRORS = ("segments_away", "segment_damaged")


class HortusError(Exception):
    """An error with a stable `code` for programs and a `message` for people."""

    error_class: ClassVar[str]

    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message or self.code


class InvalidInput(HortusError, ValueError):
    """A user or a model gave something that cannot be used. Hortus does not retry it."""

    error_class = "invalid_input"


class ModelRefused(InvalidInput):
    """A model will not answer until a person fixes something, such as a key. The run is held at once."""


class Rejected(HortusError):
    """Raise this in `World.act` or in a tool to refuse an action. The refusal is logged, and the agent sees why."""

    error_class = "rejected_action"


class ModelTimeout(HortusError):
    """No reply came in time. The call is retried with backoff for `Limits.outage_s`, and then the run is held."""

    error_class = "model_timeout"


class NetworkFailure(HortusError):
    """A service refused or failed. The call is retried as after a timeout, but not before `retry_after_s`."""

    error_class = "network_failure"

    def __init__(self, code: str, message: str = "", *, retry_after_s: float = 0) -> None:
        super().__init__(code, message)
        self.retry_after_s = retry_after_s


class Unreachable(NetworkFailure):
    """A tool's call was never sent. It is retried like any network failure, even if the tool is `once`."""


class CutOff(NetworkFailure):
    """A tool's call was sent, but its result was lost. It is treated like a timeout."""


class DatabaseError(HortusError):
    """The server or its store of segments is away, is full or has lost data. The `code` says which."""

    error_class = "database_error"


class InternalBug(HortusError):
    """Your code or ours raised an unexpected error. Its run is held, and other runs go on."""

    error_class = "internal_bug"


def damaged(how: str) -> DatabaseError:
    return DatabaseError(
        "store_damaged",
        f"The run cannot be read: the store {how}. Keys were deleted, evicted or altered. "
        "Restore the server from a backup, or remove the run with `hortus rm`.",
    )


def store_full() -> DatabaseError:
    return DatabaseError(
        "store_full",
        "The store is full. Free some disk, raise `maxmemory` or remove old runs with `hortus rm`.",
    )


def alternatives(name: str, known: Iterable[str], *, most: int = 12) -> str:
    """The sentences that follow "there is no such thing": the nearest name, and the choices."""
    names = sorted(known)
    if not names:
        return "There are none."
    nearest = get_close_matches(name, names, n=1)
    guess = f"Did you mean {nearest[0]}? " if nearest else ""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{guess}Choose from: {', '.join(names[:most])}{rest}."


def place_of(owner: object, method: str) -> str:
    """The file and line of a user's method, for a mistake that shows only after the method has returned."""
    code = getattr(unwrap(getattr(type(owner), method)), "__code__", None)
    place = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
    return f"{place}{type(owner).__name__}.{method}"
