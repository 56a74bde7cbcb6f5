"""When tasks may start again after failures: backoff for each task, and fewer at once for a busy service."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from contracts.errors import HortusError, ModelTimeout

FIRST_BACKOFF_S = 0.25
LONGEST_BACKOFF_S = 20
# After this many failures a task has an outage of its own, however well the other tasks do.
_FAILURES_OF_ITS_OWN = 8


@dataclass
class FailureStreak:
    """One task's failures in a row."""

    count: int = 0
    since: float = inf


@dataclass
class Throttle:
    """`window` limits how many tasks run at once. It halves on overload, and widens again with each reply."""

    running: set[object] = field(default_factory=set)
    window: float = inf
    not_before: float = -inf
    _narrowed_at: float = -inf
    _failing_since: float = inf

    @property
    def has_room(self) -> bool:
        return len(self.running) + 1 <= self.window

    def note_reply(self) -> None:
        self._failing_since = inf
        self.window += 1 / self.window

    def note_failure(self, error: HortusError, *, began: float, now: float) -> None:
        self._failing_since = min(self._failing_since, now)
        is_overloaded = error.code in ("rate_limited", "overloaded") or isinstance(error, ModelTimeout)
        if is_overloaded and began > self._narrowed_at:  # Narrow only once for each wave of tasks.
            self.window, self._narrowed_at = max(1, min(self.window, len(self.running)) / 2), now

    def retry_time(
        self,
        error: HortusError,
        streak: FailureStreak,
        *,
        now: float,
        outage_s: float,
        jitter: Callable[[], float],
    ) -> float | None:
        """When to try again, or None once the service has been out for `outage_s`."""
        streak.count, streak.since = streak.count + 1, min(streak.since, now)
        out_since = min(self._failing_since, streak.since if streak.count >= _FAILURES_OF_ITS_OWN else now)
        earliest = now + getattr(error, "retry_after_s", 0)
        if earliest >= out_since + outage_s:
            return None
        self.not_before = max(self.not_before, earliest)
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(streak.count - 1, 16), LONGEST_BACKOFF_S)
        return min(earliest + backoff_s * (0.5 + jitter() / 2), out_since + outage_s)
