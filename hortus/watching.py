"""Who serves a run, and who is told how it is going."""

import threading
import warnings
from dataclasses import dataclass, field

from bus import runs
from bus.header import Header
from bus.store import Store
from contracts.errors import InvalidInput


class Watcher:
    """Told how a run is going. This one shows nothing but warnings."""

    def update(self, store: Store, run: Header) -> None: ...

    def status(self, text: str) -> None:
        """A driver's word on how far it is, which replaces its last."""

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=1)

    def close(self) -> None: ...


@dataclass(frozen=True)
class Serving:
    """Who serves a run, and who watches. Setting `stop` acts like Ctrl-C, from another thread.

    driver: the kind of the run, if it is a driven one.
    """

    workers: int = 1
    pool: str | None = None
    detach: bool = False
    watcher: Watcher = field(default_factory=Watcher)
    stop: threading.Event = field(default_factory=threading.Event)
    driver: str = ""

    def __post_init__(self) -> None:
        if self.detach and self.driver:
            raise InvalidInput(
                "cannot_detach",
                f"A {self.driver} run is driven by its command, so it cannot be detached, even with a pool. "
                "Leave out --detach, and keep the command running.",
            )
        if self.pool is not None:
            runs.require_valid_name(self.pool)
        if self.detach and self.pool is None:
            raise InvalidInput(
                "no_pool",
                "A detached run needs standing workers. Start them with `hortus worker`, and name their pool.",
            )
        if self.pool is not None and self.workers != 1:
            raise InvalidInput(
                "invalid_workers", "A pool has its own workers. Give either workers or a pool."
            )
        if not (isinstance(self.workers, int) and 1 <= self.workers <= 64):
            raise InvalidInput("invalid_workers", f"workers must be from 1 to 64, not {self.workers!r}.")
