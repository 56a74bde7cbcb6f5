"""When a run's slow calls may start: backoff for one that failed, and fewer at once for a service that is pressed."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from bus.header import Header
from contracts.errors import HortusError, ModelTimeout
from contracts.holds import Hold, hold_id

FIRST_BACKOFF_S = 0.25
LONGEST_BACKOFF_S = 20
# A call that has failed this often is out by itself, however well the others do.
_FAILURES_OF_ITS_OWN = 8


@dataclass
class Setbacks:
    """One call's failures in a row."""

    count: int = 0
    since: float = inf


@dataclass
class Throttle:
    """The window halves when the service says it has too much, and widens again with each reply."""

    running: int = 0
    window: float = inf
    not_before: float = -inf
    _narrowed_at: float = -inf
    _failing_since: float = inf

    @property
    def has_room(self) -> bool:
        return self.running + 1 <= self.window

    def note_reply(self) -> None:
        self._failing_since = inf
        self.window += 1 / self.window

    def note_failure(self, error: HortusError, *, began: float, now: float) -> None:
        self._failing_since = min(self._failing_since, now)
        is_pressed = error.code == "rate_limited" or isinstance(error, ModelTimeout)
        if is_pressed and began > self._narrowed_at:  # Once for each wave of calls.
            self.window, self._narrowed_at = max(1, min(self.window, self.running) / 2), now

    def retry_time(
        self,
        error: HortusError,
        setbacks: Setbacks,
        *,
        now: float,
        outage_s: float,
        jitter: Callable[[], float],
    ) -> float | None:
        """None once the service has been out for `outage_s`."""
        setbacks.count, setbacks.since = setbacks.count + 1, min(setbacks.since, now)
        out_since = min(
            self._failing_since, setbacks.since if setbacks.count >= _FAILURES_OF_ITS_OWN else now
        )
        earliest = now + getattr(error, "retry_after_s", 0)
        if earliest >= out_since + outage_s:
            return None
        self.not_before = max(self.not_before, earliest)
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(setbacks.count - 1, 16), LONGEST_BACKOFF_S)
        return min(earliest + backoff_s * (0.5 + jitter() / 2), out_since + outage_s)


def spent_budget(run: Header) -> Hold | None:
    """The hold for a run that may start no more model calls."""
    limits = run.limits
    if limits.usd is not None and run.cost_usd >= limits.usd:
        code, spent = "usd", f"${run.cost_usd:.6g} of its ${limits.usd:g}"
    elif limits.tokens is not None and run.tokens >= limits.tokens:
        code, spent = "tokens", f"{run.tokens:,} of its {limits.tokens:,} tokens"
    else:
        return None
    return Hold(
        id=hold_id(run.uid, "budget"),
        kind="budget",
        error_class="rejected_action",
        code=f"{code}_spent",
        message=f"The run has spent {spent}. Raise limits.{code} to go on.",
    )
