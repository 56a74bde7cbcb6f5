"""The test kit: the real handlers and the real Lua, on fakeredis, in one process."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec
from hortus.testing.findings import NotDeterministic
from workers import code

if TYPE_CHECKING:
    from hortus.facade import Run

__all__ = ["NotDeterministic", "run"]


def run(
    spec: RunSpec,
    *,
    max_ticks: int | None = None,
    tools: Mapping[Any, Callable[..., Any]] | Sequence[Callable[..., Any]] = (),
    deliveries: int = 1,
    limits: Limits | None = None,
    check: bool = True,
) -> "Run":
    """Play a run with no server, no worker process and no file, to the digest that real workers reach.

    A run that an error holds is returned as paused, with a warning that has the traceback.

    max_ticks: instead of the spec's.
    tools: fakes for outside tools, by the tool or its name; in a list, each fake goes by its own name.
    deliveries: deliver each message this many times.
    check: audit the world now and after each `resume`, and raise NotDeterministic at its first fault.
    """
    __tracebackhide__ = True
    code.stop_if_importing()

    # Only now, since the audit's child processes import this package and have no use for Redis.
    from bus import runs
    from hortus import pinning
    from hortus.checking import checked_limits
    from hortus.facade import Run
    from hortus.handle import Handle
    from hortus.testing.checked import Checked
    from hortus.testing.fakes import swap_tools
    from hortus.testing.site import InProcess
    from hortus.watching import Serving
    from workers.resuming import Changes

    if not (isinstance(deliveries, int) and 1 <= deliveries <= 10):
        raise InvalidInput("invalid_option", f"deliveries must be from 1 to 10, not {deliveries!r}.")
    limits = checked_limits(limits)
    if max_ticks is not None and isinstance(spec, RunSpec):
        spec = replace(spec, max_ticks=max_ticks)
    pinned = pinning.pin(spec, limits, portable=False)
    swap_tools(pinned, tools)
    site = Checked(InProcess(pinned.load, deliveries=deliveries), pinned.load, auditing=check)
    uid = runs.create(site.store, "test", pinned.spec, limits).uid
    site.resume(uid, Changes(), Serving())
    return Run(Handle(site, uid, pinned.load))
