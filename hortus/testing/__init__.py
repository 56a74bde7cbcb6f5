"""The test kit: the real handlers and the real Lua, on fakeredis, in one process."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec
from hortus.testing.findings import NotDeterministic
from workers.usercode import loader

if TYPE_CHECKING:
    from hortus.api.run import Run

__all__ = ["NotDeterministic", "run"]


def run(
    spec: RunSpec,
    *,
    max_ticks: int | None = None,
    tools: Mapping[Any, Callable[..., Any]] | Sequence[Callable[..., Any]] = (),
    answers: Any = None,
    deliveries: int = 1,
    limits: Limits | None = None,
    check: bool = True,
) -> "Run":
    """Plays a run with no server, worker process or file. It reaches the same digest as real workers do.

    If an error puts the run on hold, it is returned as paused, and a warning shows the traceback.
    Timers end at once.

    max_ticks: replaces the spec's.
    tools: fakes for outside tools, keyed by the tool or its name. In a list, a fake replaces the tool of its name.
    answers: what the models say, with no server. Each agent gets them in order, and the last one repeats. Each is
        a text, a value to send as JSON, a Decision (for an SDK, a call of that tool), or a function that gets the
        request and returns one of those.
    deliveries: deliver each message this many times.
    check: audit the world now and after each `resume`, and raise NotDeterministic at its first fault.
    """
    __tracebackhide__ = True
    loader.stop_if_importing()

    # These are imported late, because the audit's child processes import this package and do not need Redis.
    from bus import runs
    from hortus.api.run import Run
    from hortus.runs.handle import Handle
    from hortus.runs.options import ResumeOptions
    from hortus.spec.pin import pin
    from hortus.spec.validate import checked_limits
    from hortus.testing.answers import Scripted
    from hortus.testing.audited_backend import AuditedBackend
    from hortus.testing.backend import InProcess
    from hortus.testing.fakes import swap_tools

    if not (isinstance(deliveries, int) and 1 <= deliveries <= 10):
        raise InvalidInput("invalid_option", f"deliveries must be from 1 to 10, not {deliveries!r}.")
    limits = checked_limits(limits)
    if max_ticks is not None and isinstance(spec, RunSpec):
        spec = replace(spec, max_ticks=max_ticks)
    pinned = pin(spec, limits, portable=False)
    swap_tools(pinned, tools)
    workers = InProcess(
        pinned.load, deliveries=deliveries, outside=None if answers is None else Scripted(answers)
    )
    backend = AuditedBackend(workers, pinned.load, auditing=check)
    uid = runs.create(backend.store, "test", pinned.spec, limits).uid
    backend.resume(uid, ResumeOptions())
    return Run(Handle(backend, uid, pinned.load))
