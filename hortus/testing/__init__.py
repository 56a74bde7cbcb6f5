"""The test kit: the real handlers and the real Lua, on fakeredis, in one process."""

from msgspec.structs import replace

from bus import runs
from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec
from hortus import pinning
from hortus.handle import Run
from hortus.sites import Serving
from hortus.testing.site import InProcess
from workers import code
from workers.resuming import Changes

__all__ = ["run"]


def run(
    spec: RunSpec, *, max_ticks: int | None = None, deliveries: int = 1, limits: Limits | None = None
) -> Run:
    """Play a run with no server, no worker process and no file, to the digest that real workers reach.

    max_ticks: instead of the spec's.
    deliveries: deliver each message this many times.
    """
    code.stop_if_importing()
    if not (isinstance(deliveries, int) and 1 <= deliveries <= 10):
        raise InvalidInput("invalid_option", f"deliveries must be from 1 to 10, not {deliveries!r}.")
    limits = pinning.checked_limits(limits)
    pinned = pinning.pin(
        spec if max_ticks is None else replace(spec, max_ticks=max_ticks), limits, portable=False
    )
    site = InProcess(pinned.load, deliveries=deliveries)
    uid = runs.create(site.store, "test", pinned.spec, limits).uid
    site.resume(uid, Changes(), Serving())
    return Run(site, uid, pinned.load)
