"""How a run is to be started or resumed, and who is told how it goes."""

import threading
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from bus.connection.store import Store
from bus.storage import catalogue
from bus.storage.headers import Header
from contracts.errors import InvalidInput
from contracts.spec import CacheMode, Limits
from contracts.stored_spec import StoredSpec
from hortus.runs.reply_cache import require_mode


class Watcher:
    """Told how a run is going. This one shows nothing but warnings."""

    def update(self, store: Store, run: Header) -> None: ...

    def status(self, text: str) -> None:
        """Show how far a driver has come, in place of its last such line."""

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=1)

    def close(self) -> None: ...


@dataclass(frozen=True)
class ResumeOptions:
    """The options of a start or a resume, which are the same from Python and from the command line.

    workers, pool, detach: start that many workers of each role, or hand the run to a pool and perhaps return.
    kind: the run's kind, given so that an option which does not suit it is refused at once.
    accept_code: go on with the code as it is now, even if it has changed or came from an archive.
    stored_code: go on with the code that the run stored, whatever the files are now.
    limits, spec: new ones, in place of the run's.
    generation: that of the spec which the new one was made from, if it must still be the run's.
    cache: a new setting for the reply cache.
    settings: KEY=VALUE changes for the run's driver.
    stop: setting it acts like Ctrl-C, from another thread.
    """

    workers: int = 1
    pool: str | None = None
    detach: bool = False
    kind: str = "play"
    accept_code: bool = False
    stored_code: bool = False
    limits: Limits | None = None
    spec: StoredSpec | None = None
    generation: int | None = None
    cache: CacheMode | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    watcher: Watcher = field(default_factory=Watcher)
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if self.detach and self.kind != "play":
            raise InvalidInput(
                "cannot_detach",
                f"A {self.kind} run is driven by its command, so it cannot be detached, even with a pool. "
                "Leave out --detach, and keep the command running.",
            )
        if self.accept_code and self.stored_code:
            raise InvalidInput(
                "usage", "--accept-code takes today's code, and --stored-code the run's. Give one."
            )
        if self.cache is not None:
            require_mode(self.cache)
        if self.pool is not None:
            catalogue.require_valid_name(self.pool)
        if self.detach and self.pool is None:
            raise InvalidInput(
                "no_pool",
                "A detached run needs standing workers. Start them with `hortus worker`, and name their pool.",
            )
        if self.pool is not None and self.workers != 1:
            raise InvalidInput(
                "invalid_workers", "A pool has its own workers. Give either workers or a pool."
            )
        if not (isinstance(self.workers, Integral) and 1 <= self.workers <= 64):
            raise InvalidInput("invalid_workers", f"workers must be from 1 to 64, not {self.workers!r}.")

    def but(self, **changes: Any) -> "ResumeOptions":
        return replace(self, **changes)
