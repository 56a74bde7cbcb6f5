"""Resuming a run. Starting a run is the same thing: mark it as running in a pool, and wake its agents.

Nothing keeps a list of the work that a crash left undone. The agent role reads the log to see whose turn it
is, and sends out their observations again. A stage that already has a record passes that record on and does
no work. So each request travels quickly to the first stage that has no record, and goes on from there.
"""

import secrets
from collections.abc import Sequence

from bus.connection.store import Store
from bus.queue import members, pools
from bus.storage import catalogue, headers, log
from bus.storage.headers import Header
from bus.storage.holds import read_holds
from bus.storage.specs import packed_spec, write_bundles
from contracts.encoding import encode
from contracts.errors import store_full
from contracts.records import Wake
from contracts.spec import Limits
from contracts.status import ENDED, allows
from contracts.stored_spec import StoredSpec


def can_resume(run: Header, new_spec: StoredSpec | None) -> bool:
    return allows(run.status, "resumed") or bool(run.driver and new_spec and allows(run.status, "reopened"))


def resume_in_pool(
    store: Store,
    run: Header,
    pool: str,
    *,
    spec: StoredSpec | None = None,
    limits: Limits | None = None,
    epoch: str | None = None,
) -> bool:
    """Returns False if the run has ended, or if another resume came after `run` was read."""
    log.require_whole(store, run.uid, run.position)
    if store.is_disk_full():
        raise store_full()
    # A hold that stops the run comes back by itself if its cause is still there.
    released = [hold.id for hold in read_holds(store, run.uid) if hold.stops_run]
    live = [member.name for member in members.alive(store)]
    return mark_running(store, run, pool, live=live, released=released, spec=spec, limits=limits, epoch=epoch)


def mark_running(
    store: Store,
    run: Header,
    pool: str,
    *,
    live: Sequence[str] = (),
    released: Sequence[str] = (),
    spec: StoredSpec | None = None,
    limits: Limits | None = None,
    epoch: str | None = None,
) -> bool:
    """Run `resume.lua`. Workers that are not among the `live` lose their leases."""
    fields = headers.flatten({"pool": pool, **(headers.limit_fields(limits) if limits else {})})
    fields += ["state_length", "0", "state_fingerprint", ""] if spec else []  # Other code made that state.
    epochs, new_spec = (run.epoch, epoch or secrets.token_hex(4)), packed_spec(spec) if spec else ""
    if spec:
        write_bundles(store, run.uid, spec)
    pools.add_run(store, run.uid, pool)  # This process may die right after the script.
    reply: bytes = store.script(
        "resume", run.uid, *epochs, encode(Wake()), new_spec, encode(live), encode(released), *fields
    )
    pools.add_run(store, run.uid, pool)  # A sweep may have removed it in between.
    if run.status in ENDED:
        catalogue.note_begun(store, run.uid)
    return reply == b"ok"
