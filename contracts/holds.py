"""A hold is the record of something that a run needs a person for, such as an approval or a bug to fix."""

from hashlib import sha256
from typing import Any, Literal

from msgspec import UNSET, UnsetType

from contracts.encoding import Versioned
from contracts.errors import Rejected
from contracts.messages import Observation
from contracts.spec import Limits

HoldKind = Literal["approval", "in_doubt", "dead_letter", "model", "budget", "code_changed", "input"]
# These concern one turn, so each turn gets a hold of its own, and a person may let its agent pass.
PASSABLE = ("content_refused", "reasoning_too_long", "tool_step_failed")
# These concern one tool step, whose id is their `request_id`. A person's answer becomes a record of its turn.
ABOUT_A_STEP = ("tool_step_changed", "tool_step_failed")


class Hold(Versioned, frozen=True, kw_only=True):
    """With `stops_run` the run pauses at once. Otherwise it goes on until only holds are left."""

    id: str
    kind: HoldKind
    error_class: str
    code: str
    message: str
    stops_run: bool = True
    request_id: str | None = None
    traceback: str = ""
    letter: bytes = b""
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    observation: Observation | UnsetType = UNSET

    @property
    def subject(self) -> str:
        """The key that it is stored under. A tool's call has at most one hold, which its result removes."""
        return self.request_id if self.tool and self.request_id else self.id


def hold_id(uid: str, cause: str) -> str:
    """One cause gives one hold, however many agents or workers meet it."""
    return f"{uid}-hold-{sha256(cause.encode(errors='replace')).hexdigest()[:8]}"


def call_hold_id(request_id: str, attempt: int) -> str:
    return f"{request_id}-hold-{attempt}"


def call_of(hold: str) -> tuple[str, int]:
    """The inverse of `call_hold_id`. The attempt is 0 for any other text."""
    request_id, _, attempt = hold.encode(errors="replace").decode().rpartition("-hold-")
    return request_id, int(attempt) if attempt.isdecimal() and len(attempt) < 9 else 0


def budget_hold(uid: str, limits: Limits, *, cost_usd: float, tokens: int) -> Hold | None:
    """The hold for a run, or a set of episodes, that has spent its budget and may start no more model calls."""
    if limits.usd is not None and cost_usd >= limits.usd:
        limit, spent = "usd", f"${cost_usd:.6g} of its ${limits.usd:g}"
    elif limits.tokens is not None and tokens >= limits.tokens:
        limit, spent = "tokens", f"{tokens:,} of its {limits.tokens:,} tokens"
    else:
        return None
    return Hold(
        id=hold_id(uid, "budget"),
        kind="budget",
        error_class=Rejected.error_class,
        code="usd_spent" if limit == "usd" else "tokens_spent",
        message=f"The run has spent {spent}. Raise limits.{limit} to go on.",
    )
